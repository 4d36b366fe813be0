"""gemma3n-setup doctor"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gemma3n_setup.checks import live
from gemma3n_setup.checks.diagnosis import diagnose, profile_for
from gemma3n_setup.checks.report import Report, report_on
from gemma3n_setup.checks.snapshot import Snapshot, load_snapshot
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.render.report import draw_report
from gemma3n_setup.cli.render.smoke import describe_stage
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import BadInput, Exit
from gemma3n_setup.profiles.profile import Profile


class Requirement(StrEnum):
    READY = "ready"


def doctor(
    quick: Annotated[bool, typer.Option("--quick", help="Skip the smoke inference.")] = False,
    replay: options.Replay = None,
    require: Annotated[
        Requirement | None, typer.Option(help="Exit 1 unless inference is proven.")
    ] = None,
    profile: options.ProfileName = None,
    user: options.UserName = None,
    llama_server: options.LlamaServer = None,
    npu_kernel: options.NpuKernel = None,
    as_json: options.AsJson = False,
) -> None:
    """Find what stops Gemma 3n on this machine. Needs no root, and changes nothing."""
    snapshot = snapshot_for(replay, user)
    chosen = options.with_server(profile_for(snapshot, profile), llama_server)
    if not replay and quick:
        snapshot.why_no_smoke = "not run with --quick"
    elif not replay:
        add_smoke(snapshot, chosen, users.subject(user), npu_kernel)
    report = report_on(diagnose(snapshot, chosen))
    terminal.show(report, as_json, lambda: draw_report(report))
    raise typer.Exit(exit_status(report, must_be_ready=require is not None))


def snapshot_for(replay: str | None, user: str | None) -> Snapshot:
    if replay is None:
        with terminal.working("Examining this machine"):
            return live.take_snapshot(users.subject(user))
    if user:
        raise BadInput("A snapshot is about one user already, so --user does not go with --from.")
    return load_snapshot(replay)


def add_smoke(snapshot: Snapshot, profile: Profile, user: users.User, kernel: Path | None) -> None:
    with terminal.working("Running the smoke inference") as say:
        live.add_smoke(snapshot, profile, user, kernel, lambda stage: say(describe_stage(stage)))


def exit_status(report: Report, must_be_ready: bool = False) -> Exit:
    good = ("ready",) if must_be_ready else ("ready", "configured")
    return Exit.GOOD if report.verdict in good else Exit.FAILED
