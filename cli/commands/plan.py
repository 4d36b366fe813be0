"""Defines the `plan` command."""

import typer

from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.examining import snapshot_for
from gemma3n_setup.cli.kit_choice import checked_kit, profile_with_kit
from gemma3n_setup.cli.render.plan import draw_plan
from gemma3n_setup.common.errors import Exit
from gemma3n_setup.provision.kit.fitting import hold_to_kit
from gemma3n_setup.provision.planner.planner import make_plan


def plan(
    profile: options.ProfileName = None,
    add_ons: options.AddOns = None,
    replay: options.Replay = None,
    user: options.UserName = None,
    kit_folder: options.KitFolder = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what setup would do, and why. Needs no root, and changes nothing."""
    snapshot = snapshot_for(replay, user)
    kit = checked_kit(kit_folder)
    chosen = options.with_server(profile_with_kit(snapshot, profile, kit), None)
    chosen = options.with_add_ons(chosen, add_ons)
    diagnosis = diagnose(snapshot, chosen)
    planned = make_plan([diagnosis])
    if kit:
        hold_to_kit(planned, diagnosis, kit.manifest)
    terminal.show(planned, as_json, lambda: draw_plan(planned))
    raise typer.Exit(Exit.FAILED if planned.refusal else Exit.GOOD)
