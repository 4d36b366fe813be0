"""gemma3n-setup smoke"""

import os
import platform
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, DownloadColumn, Progress

from gemma3n_setup.checks import live
from gemma3n_setup.checks.diagnosis import profile_for
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.doctor import snapshot_for
from gemma3n_setup.cli.render.smoke import describe_stage, draw_smoke
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import BadInput, Exit, Failure
from gemma3n_setup.inference import runtime
from gemma3n_setup.inference.smoke_report import SmokeReport
from gemma3n_setup.profiles.knowledge import runtime_lock
from gemma3n_setup.profiles.loader import load_profile
from gemma3n_setup.profiles.network import conda_channel, network_environment
from gemma3n_setup.profiles.profile import Profile


def smoke(
    cpu: Annotated[bool, typer.Option("--cpu", help="Run every stage on the CPU.")] = False,
    yes: options.Yes = False,
    profile: options.ProfileName = None,
    llama_server: options.LlamaServer = None,
    npu_kernel: options.NpuKernel = None,
    as_json: options.AsJson = False,
) -> None:
    """Run one Gemma 3n inference, prefill on the NPU and decode on the iGPU, and check it."""
    if cpu and npu_kernel:
        raise BadInput("--cpu uses no NPU, so --npu-kernel does not go with it.")
    if cpu:
        report = _on_cpu(options.with_server(load_profile(profile or "default"), llama_server), yes)
    else:
        report = _on_accelerators(profile, llama_server, npu_kernel, yes)
    terminal.show(report, as_json, lambda: draw_smoke(report))
    raise typer.Exit(Exit.FAILED if report.first_failure else Exit.GOOD)


def _on_cpu(profile: Profile, yes: bool) -> SmokeReport:
    server = _server(profile, yes)
    from gemma3n_setup.inference.smoke import run_smoke

    with terminal.working("Making the tiny model") as say:
        return run_smoke(server, None, lambda stage: say(describe_stage(stage)))


def _on_accelerators(
    name: str | None, server: Path | None, kernel: Path | None, yes: bool
) -> SmokeReport:
    snapshot, user = snapshot_for(None, None), users.subject()
    live.addresses(snapshot.evidence)  # before offering a download
    profile = options.with_server(profile_for(snapshot, name), server)
    if users.needs_login(user):
        with terminal.working(f"Running the smoke inference as {user.pw_name}"):
            return live.smoke_as(user, profile, kernel, *(["--yes"] if yes else []))
    program = _server(profile, yes)
    with terminal.working("Making the tiny model") as say:
        return live.smoke_here(snapshot.evidence, program, kernel, lambda s: say(describe_stage(s)))


def _server(profile: Profile, yes: bool) -> Path:
    if profile.llama_server or runtime.find_server():
        return live.find_server(profile)
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Failure(
            "The pinned llama.cpp is for x86-64 Linux. Name your own with --llama-server."
        )
    lock, prefix = runtime_lock(), runtime.user_prefix()
    terminal.err.print(
        terminal.plain(
            f"This downloads about {round(lock.download_bytes / 1e6, -1):.0f} MB, once:"
            f" llama.cpp {lock.build} from {lock.channel}. It takes about 1 GB in {prefix}."
        ),
        soft_wrap=True,
    )
    terminal.require_consent("Download it?", yes)
    os.environ.update(network_environment(profile))
    columns = ("llama.cpp", BarColumn(), DownloadColumn())
    with Progress(*columns, console=terminal.err, transient=True) as progress:
        bar = progress.add_task("", total=lock.download_bytes)
        return runtime.install(
            prefix, conda_channel(profile), lambda size: progress.advance(bar, size)
        )
