"""Reads from the steps' records what a kit must hold for one machine."""

from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.checks.facts import igpu, npu, system
from gemma3n_setup.profiles.archives import archives
from gemma3n_setup.profiles.downloads import downloads, pinned
from gemma3n_setup.profiles.knowledge import Distribution
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.planner.selection import select
from gemma3n_setup.provision.steps.context import Context
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import Step
from gemma3n_setup.provision.steps.supplies import Supply


def apt_distribution(diagnosis: Diagnosis) -> Distribution | None:
    base = system.release(diagnosis.subject.evidence).supported
    return base if base and base.id in archives() else None


def why_no_kit(diagnosis: Diagnosis) -> str:
    """Say why this machine cannot have any kit, or return ""."""
    if apt_distribution(diagnosis):
        return ""
    name = system.release(diagnosis.subject.evidence).name
    return f"A kit is only for Debian, Ubuntu and their derivatives, which use apt. This is {name}."


def chip_of(diagnosis: Diagnosis) -> str:
    """Name the NPU and the iGPU, on which the firmware, the NPU kernel and ROCm depend."""
    evidence = diagnosis.subject.evidence
    gpu = igpu.find(evidence)
    return npu.required(evidence).chip.family + (f" with {gpu.gfx}" if gpu else "")


def supplies_by_step(
    diagnosis: Diagnosis, plan: Plan, request: KernelRequest | None = None
) -> dict[str, list[Supply]]:
    """Return all that each step may fetch, whether or not this plan has the step."""
    release = system.release(diagnosis.subject.evidence)
    if release.supported is None:
        return {}
    context = Context([diagnosis], release, release.supported, request or KernelRequest())
    planned = {step.id: step for step in plan.having("needed")}
    return {
        kind.id: kind.supplies(context) if kind.supplies else as_planned(kind, planned.get(kind.id))
        for kind in select(context, None, ())
    }


def as_planned(kind: StepKind, step: Step | None) -> list[Supply]:
    """Return the packages and the pinned downloads that a decided step names."""
    if step is None:
        return []
    packages = [
        Supply("packages", tuple(names), step.variables.get(f"{one.prefix}_repository", {}))
        for one in kind.packages
        if (names := step.variables.get(f"{one.prefix}_packages"))
    ]
    pins = (one.name for one in step.downloads if one.name in downloads())
    return [*packages, *(Supply("download", (name,)) for name in pins)]


def labels_of(supply: Supply, profile: Profile) -> list[str]:
    """Name each thing in a supply, as a manifest's `holds` does."""
    if supply.kind in ("download", "package-file"):
        pins = (pinned(name, profile.downloads) for name in supply.names)
        return [f"download {one.name} ({one.sha256[:8]})" for one in pins]
    kind = "package" if supply.kind == "packages" else supply.kind
    return [f"{kind} {name}".strip() for name in supply.names]


def lacking(supplies: list[Supply], holds: set[str], profile: Profile) -> list[str]:
    """Return the labels of what is not held, and has neither another route nor a way out."""
    reached = {one.route_to for one in supplies if holds >= {*labels_of(one, profile)}} - {""}
    needed = (one for one in supplies if not one.is_spare and one.route_to not in reached)
    labels = (label for one in needed for label in labels_of(one, profile))
    return [label for label in dict.fromkeys(labels) if label not in holds]
