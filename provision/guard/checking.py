"""Runs the doctor for the guard, and leaves its result in the record, the metrics and a notice."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gemma3n_setup.checks import live, proving
from gemma3n_setup.checks.diagnosis import Diagnosis, diagnose, profile_for
from gemma3n_setup.checks.facts import power
from gemma3n_setup.checks.goals import GEMMA3N
from gemma3n_setup.checks.metrics import as_metrics
from gemma3n_setup.checks.report import Report
from gemma3n_setup.checks.status import last_good, last_verdict
from gemma3n_setup.common import guard_paths, paths, process, users
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import write_atomically
from gemma3n_setup.module_utils.host import make_folder, replace_file
from gemma3n_setup.profiles.unattended import user_of_unattended_run
from gemma3n_setup.provision.guard import schedule
from gemma3n_setup.provision.guard.other_runs import is_setup_at_work
from gemma3n_setup.provision.planner.report import report_on

ON_BATTERY = "not run on battery"


def examine_and_publish(due: schedule.Due, word: Callable[[Report], str]) -> str:
    """Examine the machine as setup's user. Return the notice, in `word`'s words, or ""."""
    name = user_of_unattended_run()
    if name is None and "SUDO_USER" not in os.environ:
        raise Failure("The user whom setup ran for is not here. Run setup again.")
    user, journal = users.subject(name), last_verdict.journal_written_ns()
    diagnosis = examine(user, with_proofs=due.is_in_doubt)
    if is_setup_at_work() or journal != last_verdict.journal_written_ns():
        return ""  # what it saw no longer holds, and the timer looks again
    notice = publish(diagnosis, user, word)
    schedule.note_look(due)
    return notice


def examine(user: users.User, with_proofs: bool) -> Diagnosis:
    """Run the doctor. The add-ons' proofs load gigabytes, so a mere refresh leaves them out."""
    with suppress(OSError):  # at boot, a driver may not have bound yet
        process.run(["udevadm", "settle"], 120)
    snapshot = live.take_snapshot(user)
    profile = profile_for(snapshot, None)
    if power.is_on_battery(snapshot.evidence):
        snapshot.why_no_smoke = ON_BATTERY
        return diagnose(snapshot, profile)
    live.add_smoke(snapshot, profile, user, None, lambda _: None)
    live.add_second_opinions(snapshot, profile, user)
    if with_proofs:
        prove = partial(proving.prove, profile=profile, user=user)
        proving.add_proofs(snapshot, profile, GEMMA3N, prove)
    return diagnose(snapshot, profile)


def publish(diagnosis: Diagnosis, user: users.User, word: Callable[[Report], str]) -> str:
    """Store a result, and return its notice, or "" if it has none."""
    report = report_on(diagnosis)
    last_good.remember(diagnosis)
    last_verdict.remember(report)
    standing = last_verdict.recall()
    if not paths.STATE.is_dir():  # undo has been here
        return ""
    if report.verdict == "configured" and standing and standing.verdict == "not-ready":
        return ""  # only an inference can clear a fault that an inference found
    make_folder(guard_paths.RESULTS)
    write_atomically(guard_paths.METRICS, as_metrics(report, diagnosis.subject.snapshot).encode())
    if not report.root_causes:
        guard_paths.NOTICE.unlink(missing_ok=True)
        return ""
    notice = word(report)
    # A login shows it whenever it is new, so the same words are not written twice.
    if not (guard_paths.NOTICE.exists() and guard_paths.NOTICE.read_bytes() == notice.encode()):
        replace_file(guard_paths.NOTICE, notice.encode(), 0o600, (user.pw_uid, user.pw_gid))
    return notice
