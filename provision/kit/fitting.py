"""Decides whether a kit can set up one machine."""

from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.common.kit_layout import LAUNCHER
from gemma3n_setup.profiles.knowledge import repositories
from gemma3n_setup.provision.bootstrap.tool_archive import own_digest
from gemma3n_setup.provision.kit import needs
from gemma3n_setup.provision.kit.manifest import Manifest
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from gemma3n_setup.provision.steps.supplies import Supply

MOST_NAMED = 8


def hold_to_kit(
    plan: Plan, diagnosis: Diagnosis, manifest: Manifest, request: KernelRequest | None = None
) -> None:
    """Make the plan a refusal if the kit cannot carry it out, and otherwise add the kit's notes."""
    if plan.refusal:
        return
    by_step = needs.supplies_by_step(diagnosis, plan, request)
    supplies = [one for step in plan.having("needed") for one in by_step.get(step.id, ())]
    if refusal := _why_unfit(diagnosis, manifest, supplies):
        plan.refusal, plan.steps, plan.download_bytes = refusal, [], 0
        return
    plan.notes.append(f"Everything comes from the kit, which was made on {manifest.made_on}.")
    if names := sorted({one.repository["name"] for one in supplies if one.repository}):
        titles = " and ".join(repositories()[name].title for name in names)
        plan.notes.append(
            f"apt's own sources stay as they are. For updates to the packages from {titles}, add"
            " that source once this machine has a network."
        )


def _why_unfit(diagnosis: Diagnosis, manifest: Manifest, supplies: list[Supply]) -> str:
    if not (distribution := needs.apt_distribution(diagnosis)):
        return needs.why_no_kit(diagnosis)
    if distribution.name != manifest.release:
        return f"The kit is for {manifest.release}, and this machine has {distribution.name}."
    if (chip := needs.chip_of(diagnosis)) not in manifest.chips:
        return f"The kit is for {' and '.join(manifest.chips)}, and this machine has {chip}."
    if manifest.tool_digest != own_digest():
        return (
            f"The kit was made by another copy of gemma3n-setup ({manifest.tool}), whose pins may"
            f" differ. Run the kit's own {LAUNCHER}, or make the kit again."
        )
    if lacking := needs.lacking(supplies, {*manifest.holds}, diagnosis.subject.profile):
        more = ", and more" if lacking[MOST_NAMED:] else ""
        return (
            f"The kit lacks: {', '.join(lacking[:MOST_NAMED])}{more}. Make it again from this"
            " machine's snapshot, with the same --profile and --with."
        )
    return ""
