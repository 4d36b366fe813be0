"""Defines the internal commands with which setup proves and finishes an update of itself."""

import sys

import msgspec
import typer

from gemma3n_setup.cli import terminal
from gemma3n_setup.common import paths, users
from gemma3n_setup.profiles.loader import applied_or_named
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.installers import update

app = typer.Typer()


class _Trial(msgspec.Struct):
    profile: Profile | None
    user: str


@app.command()
def try_update() -> None:
    """Prove this copy of the tool, for the profile and the user on standard input."""
    trial = msgspec.json.decode(sys.stdin.buffer.read(), type=_Trial)
    profile = trial.profile or applied_or_named(None)
    update.try_out(profile, users.subject(trial.user), terminal.tell)


@app.command()
def finish_update(check: bool = False) -> None:
    """Remove what an update has replaced, and print "changed" if there is any such thing."""
    if paths.UPDATE_UNFINISHED.exists():
        if not check:
            update.finish(applied_or_named(None))
        print("changed")
