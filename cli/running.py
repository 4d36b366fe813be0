"""Gathers what each command that runs a model needs: the machine, the model and llama.cpp."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gemma3n_setup.checks import glance, smoke_run
from gemma3n_setup.checks.diagnosis import profile_for
from gemma3n_setup.checks.facts import power
from gemma3n_setup.checks.facts.serving import FALLEN_BACK
from gemma3n_setup.checks.report import hardware_of
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.cli import obtaining, options, terminal
from gemma3n_setup.common import users

if TYPE_CHECKING:
    from gemma3n_setup.inference.deployment import Deployment
    from gemma3n_setup.inference.smoke.stages import Accelerators

warn = partial(terminal.tell, style="yellow")


def prepare(
    command: str, model: str | None, profile: str | None, server: Path | None, yes: bool
) -> tuple["Deployment", Evidence]:
    """Read this machine, and get the model and the llama.cpp that the options name."""
    from gemma3n_setup.inference.deployment import Deployment

    users.refuse_sudo(command)
    snapshot = glance.glance(*glance.FOR_TIMING)
    evidence = snapshot.evidence
    chosen = options.with_server(profile_for(snapshot, profile), server)
    igpu = hardware_of(evidence).igpu
    deployment = Deployment(
        weights=obtaining.model(obtaining.model_name(model, chosen), chosen, yes),
        program=obtaining.server(chosen, yes),
        profile=chosen,
        platform=glance.platform_of(evidence),
        room=glance.room_on(evidence, chosen),
        igpu_address=igpu.address if igpu else None,
        warn=warn,
        is_on_battery=power.is_on_battery(evidence),
    )
    return deployment, evidence


def accelerators_if_present(evidence: Evidence, kernel: Path | None) -> "Accelerators | None":
    """Return the NPU, the iGPU and the NPU kernel, or None if either device is absent."""
    found = hardware_of(evidence)
    return smoke_run.accelerators(evidence, kernel) if found.igpu and found.npu else None


def warn_of_power_saving(evidence: Evidence) -> list[str]:
    """Print each reason why timings would be slower than they can be, and return them."""
    warnings = glance.what_slows(evidence)
    for warning in warnings:
        warn(warning)
    return warnings


def warn_of_fallback(why_cpu: str) -> str:
    """Say loudly that a model runs on the CPU, and return the words."""
    warning = f"{FALLEN_BACK}, which is usually many times slower: {why_cpu}."
    terminal.tell(f"WARNING: {warning} gemma3n-setup doctor may tell why.", "bold red")
    return warning
