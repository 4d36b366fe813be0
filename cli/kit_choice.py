"""Opens the kit that --kit names, and checks all of it before anything else happens."""

from pathlib import Path

from gemma3n_setup.checks.diagnosis import profile_for
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.cli import terminal
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.kit.checking import problems_in
from gemma3n_setup.provision.kit.manifest import Kit, open_kit

MOST_NAMED = 20


def checked_kit(folder: Path | None) -> Kit | None:
    if folder is None:
        return None
    kit = open_kit(folder)
    with terminal.working("Checking the kit"):
        problems = problems_in(kit)
    if problems:
        lines = [f"  {one.state}: {one.file}" for one in problems[:MOST_NAMED]]
        lines += ["  and more, which kit check lists"] if problems[MOST_NAMED:] else []
        raise Failure("\n".join(["The kit is not as it was made. Nothing was installed.", *lines]))
    return kit


def profile_with_kit(snapshot: Snapshot, name: str | None, kit: Kit | None) -> Profile:
    """Return the named profile, else the kit's own, else the one that the machine goes by."""
    return kit.own_profile() if kit and not name else profile_for(snapshot, name)
