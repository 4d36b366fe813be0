"""Examines this machine for a command, and shows the progress."""

from pathlib import Path

from gemma3n_setup.checks.collect.machine import collect
from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.checks.goals import GEMMA3N, Goal
from gemma3n_setup.checks.snapshot import QUICK, Snapshot, load_snapshot, snapshot_of
from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.render.smoke import describe_stage
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.profiles.profile import Profile


def snapshot_for(replay: str | None, user: str | None) -> Snapshot:
    if replay is None:
        with terminal.working("Examining this machine"):
            return snapshot_of(collect(users.subject(user)))
    if user:
        raise BadInput("A snapshot is about one user already, so --user does not go with --from.")
    return load_snapshot(replay)


def run_tests(
    snapshot: Snapshot,
    profile: Profile,
    user: users.User,
    kernel: Path | None,
    quick: bool,
    model: Path | str = "",
    goal: Goal = GEMMA3N,
) -> None:
    if quick:
        snapshot.why_no_smoke = QUICK
        return
    from gemma3n_setup.checks import live, proving

    with terminal.metering("Running the smoke inference") as (say, advance):
        live.add_smoke(
            snapshot, profile, user, kernel, lambda s: say(describe_stage(s)), model, advance, goal
        )
        say("Asking xrt-smi and rocBLAS for a second opinion")
        live.add_second_opinions(snapshot, profile, user, goal)

        def prove(name: str) -> Proof:
            say(f"Proving {name}")
            return proving.prove(name, profile, user)

        proving.add_proofs(snapshot, profile, goal, prove)


def shareable(diagnosis: Diagnosis, is_local: bool) -> Snapshot:
    from gemma3n_setup.checks.bug_report.saving import for_sharing
    from gemma3n_setup.checks.collect.identities import local_names

    home = diagnosis.subject.evidence.user.home
    return for_sharing(diagnosis, local_names(home) if is_local else {})
