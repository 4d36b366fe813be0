"""Defines the `setup` command."""

import shlex
import sys
from pathlib import Path

import typer

from gemma3n_setup.checks import smoke_run
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.examining import snapshot_for
from gemma3n_setup.cli.kit_choice import checked_kit, profile_with_kit
from gemma3n_setup.cli.setup_terminal import SetupTerminal
from gemma3n_setup.inference.npu.kernel import load_kernel
from gemma3n_setup.profiles.loader import built_in_names
from gemma3n_setup.provision.kit.fitting import hold_to_kit
from gemma3n_setup.provision.local.as_user import apply
from gemma3n_setup.provision.local.reboot_choice import reboot_choice
from gemma3n_setup.provision.local.request import KitRequest, Request, kernel_request
from gemma3n_setup.provision.planner.planner import make_plan


def setup(
    profile: options.ProfileName = None,
    add_ons: options.AddOns = None,
    user: options.UserName = None,
    yes: options.Yes = False,
    reboot: options.WhenToReboot = None,
    npu_kernel: options.NpuKernel = None,
    retry: options.Retry = False,
    force_update: options.ForceUpdate = False,
    llama_server: options.LlamaServer = None,
    kit_folder: options.KitFolder = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the plan, install the stack as root, and end with the doctor. Safe to run again."""
    snapshot = snapshot_for(None, user)
    kit = checked_kit(kit_folder)
    chosen = options.with_server(profile_with_kit(snapshot, profile, kit), llama_server)
    chosen = options.with_add_ons(chosen, add_ons)
    if chosen.llama_server:
        smoke_run.find_server(chosen)
    kernel = load_kernel(npu_kernel) if npu_kernel else None
    request = Request(
        user=snapshot.evidence.user.name,
        profile=chosen,
        as_json=as_json,
        called=sys.argv[0],
        kernel=kernel_request(kernel, retry, snapshot.evidence),
        reboot=reboot_choice(reboot, yes, terminal.is_interactive()),
        force_update=force_update,
        flags=_flags_to_repeat(profile, add_ons, user, npu_kernel, llama_server, kit_folder),
        kit=KitRequest(str(kit.folder), kit.fingerprint) if kit else None,
    )
    diagnosis = diagnose(snapshot, chosen)
    plan = make_plan([diagnosis], request.kernel)
    if kit:
        hold_to_kit(plan, diagnosis, kit.manifest, request.kernel)
    raise typer.Exit(apply(plan, request, snapshot, SetupTerminal(yes), kernel))


def _flags_to_repeat(
    profile: str | None,
    add_ons: list[str] | None,
    user: str | None,
    kernel: Path | None,
    server: Path | None,
    kit: Path | None,
) -> str:
    """Return the flags that advice must repeat. A run that fails early has stored no profile."""
    if profile and profile not in built_in_names():
        profile = str(Path(profile).expanduser().absolute())
    given = {
        "--profile": profile,
        "--with": ",".join(options.add_ons_named(add_ons or [])),
        "--user": user,
        "--npu-kernel": kernel and kernel.absolute(),
        "--llama-server": server and server.absolute(),
        "--kit": kit and kit.absolute(),
    }
    return shlex.join(str(word) for pair in given.items() if pair[1] for word in pair)
