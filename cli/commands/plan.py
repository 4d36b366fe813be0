"""Defines the `plan` command."""

import typer

from gemma3n_setup.checks.diagnosis import diagnose, profile_for
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.examining import snapshot_for
from gemma3n_setup.cli.render.plan import draw_plan
from gemma3n_setup.common.errors import Exit
from gemma3n_setup.provision.planner.planner import make_plan


def plan(
    profile: options.ProfileName = None,
    add_ons: options.AddOns = None,
    replay: options.Replay = None,
    user: options.UserName = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what setup would do, and why. Needs no root, and changes nothing."""
    snapshot = snapshot_for(replay, user)
    chosen = options.with_server(profile_for(snapshot, profile), None)
    chosen = options.with_add_ons(chosen, add_ons)
    planned = make_plan([diagnose(snapshot, chosen)])
    terminal.show(planned, as_json, lambda: draw_plan(planned))
    raise typer.Exit(Exit.FAILED if planned.refusal else Exit.GOOD)
