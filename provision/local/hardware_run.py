"""Runs all that only real hardware can prove. A failure is a result, and the rest still runs."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from gemma3n_setup.checks import live, proving, raw_activity, smoke_run
from gemma3n_setup.checks.facts import installed, npu
from gemma3n_setup.checks.goals import GEMMA3N
from gemma3n_setup.checks.hardware_trial import LONGEST_LOG, Attempt, HardwareTrial
from gemma3n_setup.checks.snapshot import Evidence, Snapshot
from gemma3n_setup.common import process, users
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.itself import own_command
from gemma3n_setup.common.text import last_line
from gemma3n_setup.inference.smoke.report import SmokeReport
from gemma3n_setup.profiles import network
from gemma3n_setup.profiles.add_ons import add_ons
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.installers import npu_compiler, npu_kernel

# The tiny model says nothing about speed, so this only has to reach every route.
BRIEF = ("--prompt-tokens=64", "--decode-tokens=8", "--repeats=2", "--energy-seconds=2")


class NotRun(Exception):
    """Says why an attempt cannot be made here."""


@dataclass
class HardwareRun:
    user: users.User
    profile: Profile
    model: str
    may_download: bool
    say: Callable[[str], None]
    trial: HardwareTrial = field(default_factory=lambda: HardwareTrial(time.strftime("%Y-%m-%d")))

    def run(self, before: Evidence, given_kernel: Path | None) -> Snapshot:
        with tempfile.TemporaryDirectory(prefix="gemma3n-kernel-") as work:
            kernel = given_kernel
            with self.attempt("npu-kernel") as attempt:
                if given_kernel:
                    raise NotRun("a kernel was given")
                kernel = self.kernel(before, Path(work), attempt)
            flags = smoke_run.runtime_flags(self.profile, kernel)
            with raw_activity.recording(self.trial.activity):
                smoke = self.command("smoke", "smoke", *flags)
            self.command(
                "smoke-cpu", "smoke", "--cpu", *smoke_run.runtime_flags(self.profile, None)
            )
            if self.model:
                self.command("smoke-model", "smoke", f"--model={self.model}", *flags)
            sized = [f"--model={self.model}"] if self.model else ["--model=tiny", *BRIEF]
            self.command("bench", "bench", *sized, *flags)

        self.say("Examining this machine")  # only now, so that the kernel's log has all of that
        snapshot = live.take_snapshot(self.user)
        if smoke.document:
            snapshot.smoke = msgspec.convert(smoke.document, SmokeReport)
        else:
            snapshot.why_no_smoke = f"not run: {smoke.detail}"
        with self.attempt("second-opinions") as attempt:
            if not (asked := live.add_second_opinions(snapshot, self.profile, self.user)):
                raise NotRun("neither the NPU nor ROCm is fit for one")
            attempt.detail = (
                f"asked for {' and '.join(asked)}; the doctor's checks have the answers"
            )
        with self.attempt("proofs") as attempt:
            self.prove_add_ons(snapshot, attempt)
        snapshot.hardware_report = self.trial
        return snapshot

    def prove_add_ons(self, snapshot: Snapshot, attempt: Attempt) -> None:
        """Prove the service and each add-on that is here, whether or not the profile names it."""
        prove = partial(proving.prove, profile=self.profile, user=self.user)
        proving.add_proofs(snapshot, self.profile, GEMMA3N, prove, also=add_ons())
        if not snapshot.proofs:
            raise NotRun("no add-on or service is fit for one")
        attempt.detail = "; ".join(f"{name} {one.status}" for name, one in snapshot.proofs.items())
        if any(one.status == "fail" for one in snapshot.proofs.values()):
            attempt.status = "fail"

    @contextmanager
    def attempt(self, name: str) -> Iterator[Attempt]:
        self.say(f"Running {name}")
        attempt, started = Attempt(name, "pass"), time.monotonic()
        try:
            yield attempt
        except NotRun as reason:
            attempt.status, attempt.detail = "not-run", str(reason)
        except Exception as error:  # a fault of ours on real hardware is what this is to catch
            attempt.status = "fail"
            attempt.detail = str(error) if isinstance(error, Failure) else repr(error)
        attempt.seconds = round(time.monotonic() - started, 2)
        self.trial.attempts.append(attempt)

    def kernel(self, evidence: Evidence, work: Path, attempt: Attempt) -> Path | None:
        """Build an NPU kernel just for this run, if setup has left none, and return its folder."""
        try:
            self.keep_log(npu_kernel.BUILD_LOG.read_text(errors="replace"))
        except OSError as error:
            self.keep_log(f"Setup's log cannot be read: {error.strerror}.")
        if (device := npu.find(evidence)) is None:
            raise NotRun("this machine has no NPU")
        record = installed.npu_kernel_record(evidence)
        if installed.has_npu_kernel(evidence):
            if not (record and record.built_here and not record.error):
                raise NotRun("the installed kernel was not built here")
            attempt.detail = f"setup built it with {record.source}"
            return None
        if os.geteuid() != 0 or not self.may_download:
            if record and record.error:
                raise Failure(f"setup's build failed: {record.error}")
            raise NotRun("building one takes sudo, and consent to download the compiler")
        transcript: list[str] = []
        try:
            built = npu_compiler.build(
                device.chip.architecture, self.profile.npu_kernel.wheels, transcript
            )
        finally:
            self.keep_log("\n".join(transcript))
        work.chmod(0o755)
        npu_kernel.write_kernel(built, work)
        attempt.detail = "built for this run, and not installed"
        return work

    def keep_log(self, text: str) -> None:
        self.trial.compiler_log = text[-LONGEST_LOG:]

    def command(self, name: str, *arguments: str) -> Attempt:
        """Run one of our commands as the user, in a child, so that a crash ends nothing else."""
        command = [*own_command(), *arguments, "--json"]
        if self.may_download:
            command.append("--yes")
        with self.attempt(name) as attempt:
            as_user = users.in_fresh_login(self.user, command, network.NAMES)
            done = process.run(
                as_user if users.needs_login(self.user) else command, smoke_run.REAL_SMOKE_SECONDS
            )
            if not last_line(done.stdout).startswith("{"):
                raise Failure(
                    done.stderr[-2000:].strip().removeprefix("error: ") or done.complaint()
                )
            attempt.document = document = json.loads(last_line(done.stdout))
            parts = [*document.get("stages", ()), *document.get("results", ())]
            attempt.detail = "; ".join(
                f"{part.get('name', part['device'])} {part['status']}: {part['detail']}"
                for part in parts
                if part["status"] not in ("pass", "measured")
            )
            attempt.status = "pass" if done.status == 0 else "fail"
        return attempt
