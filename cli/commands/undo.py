"""Defines the `undo` command."""

import os
import shutil
import sys
from typing import Annotated

import msgspec
import typer
from rich.filesize import decimal

from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.render.undo import draw_undo
from gemma3n_setup.common import paths
from gemma3n_setup.module_utils.journal import Journal
from gemma3n_setup.module_utils.undo import Item, UndoPlan, plan_undo
from gemma3n_setup.profiles.network import network_environment, with_callers_network
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.bootstrap.elevate import undo_as_root
from gemma3n_setup.provision.host_errors import as_failures
from gemma3n_setup.provision.local.purging import Downloaded, downloaded_models


def undo(
    yes: options.Yes = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    purge: Annotated[
        bool, typer.Option("--purge", help="Also remove the caches and logs, and ask about models.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show what setup changed, take it back as root, and list what stays."""
    with as_failures(), terminal.working("Comparing the journal with this machine"):
        roots_part = plan_undo(Journal(), purge=purge)
    # Root never touches a home folder, and under sudo its own cache is the caller's.
    is_user = os.geteuid() != 0
    models = list(downloaded_models()) if purge and is_user else []
    plan = _with_own_files(roots_part, purge, is_user, models, going=[])
    is_done = bool(plan.steps or (models and not yes)) and not dry_run
    if is_done:
        (terminal.err if as_json else terminal.out).print(draw_undo(plan, is_done=False))
        terminal.require_consent("Undo this as root?" if roots_part.steps else "Go ahead?", yes)
        going = [] if yes else [model for model in models if _agrees_to_remove(model)]
        if roots_part.steps:
            roots_part = _as_root(purge)
        for model in going:
            model.remove()
        plan = _with_own_files(roots_part, purge, is_user, models, going)
    terminal.show(plan.document(is_done), as_json, lambda: draw_undo(plan, is_done))
    if is_done and purge and is_user:  # last, since this process may be running from there
        shutil.rmtree(paths.cache(), ignore_errors=True)


def _as_root(purge: bool) -> UndoPlan:
    status, printed = undo_as_root(network_environment(with_callers_network(Profile())), purge)
    if status:
        raise typer.Exit(status)
    return msgspec.json.decode(printed, type=UndoPlan)


def _agrees_to_remove(model: Downloaded) -> bool:
    return terminal.agrees(f"Remove the model {model.name} too, {decimal(model.size)}?", sys.stdin)


def _with_own_files(
    roots_part: UndoPlan,
    purge: bool,
    is_user: bool,
    models: list[Downloaded],
    going: list[Downloaded],
) -> UndoPlan:
    """Return root's plan with the caller's cache and models."""
    plan = UndoPlan([*roots_part.steps], [*roots_part.stays])
    if is_user and paths.cache().exists():
        plan.add_purgeable(paths.cache(), "your cache", purge)
    for model in models:
        if model in going:
            plan.steps.append(Item("model", model.name, "remove"))
        else:
            plan.stays.append(Item("model", model.name, "it goes only if you say so, when asked"))
    return plan
