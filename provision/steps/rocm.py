"""Installs ROCm, which other programs use. The inference itself runs on Vulkan."""

from gemma3n_setup.checks.rules.rocm import why_setup_leaves_rocm
from gemma3n_setup.profiles.knowledge import PackageSet, pins
from gemma3n_setup.provision.steps import supplies
from gemma3n_setup.provision.steps.context import Context, Need, has_igpu
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import Step
from gemma3n_setup.provision.steps.supplies import Supply


def plan(context: Context) -> Step | None:
    """Plan the distribution's ROCm if it has one, and AMD's if not."""
    need, pinned = context.need("rocm", "rocm"), pins().rocm
    if need is None or not context.profile.rocm.install:
        return None
    if obstacle := why_setup_leaves_rocm(context.evidence):
        context.notes.append(f"ROCm is left as it is: {need.reason}, and {obstacle}.")
        return None
    if own := context.distribution.rocm:
        return _distributions_rocm(context, own, need)
    variables = context.installing("rocm", pinned.install) | {"rocm_prefix": pinned.prefix}
    return Step(
        id="rocm",
        role="rocm",
        summary=f"Install ROCm {pinned.version}, {pinned.size}: {context.describe(pinned.install)}",
        reason=need.outcome.shortfall or need.reason,
        variables=variables,
    )


def _distributions_rocm(context: Context, wanted: PackageSet, need: Need) -> Step:
    prefix = {"rocm_prefix": context.distribution.rocm_prefix}
    return Step(
        id="rocm",
        role="rocm",
        summary=f"Install this distribution's ROCm, several GB: {context.describe(wanted)}",
        reason=need.reason,
        variables=context.installing("rocm", wanted) | prefix,
    )


def _supplies(context: Context) -> list[Supply]:
    wanted = context.distribution.rocm or pins().rocm.install
    return supplies.packages(context, wanted) if context.profile.rocm.install else []


KIND = StepKind(
    id="rocm",
    role="rocm",
    plan=plan,
    companions=("hsa_override",),
    needs=(has_igpu,),
    optional=True,
    packages=(Packages("rocm"),),
    supplies=_supplies,
)
