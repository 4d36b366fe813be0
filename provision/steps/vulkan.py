"""Installs Mesa's Vulkan driver, on which the iGPU decodes."""

from gemma3n_setup.provision.steps import supplies
from gemma3n_setup.provision.steps.context import Context, has_igpu
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import Step


def plan(context: Context) -> Step | None:
    """Plan the step if the driver or its tools are missing."""
    need, wanted = context.need("vulkan", "vulkan"), context.distribution.vulkan
    if need is None:
        return None
    return Step(
        id="vulkan",
        role="vulkan",
        summary=f"Install Mesa's RADV and its tools: {context.describe(wanted)}",
        reason=need.reason,
        variables=context.installing("vulkan", wanted),
    )


KIND = StepKind(
    id="vulkan",
    role="vulkan",
    plan=plan,
    needs=(has_igpu,),
    packages=(Packages("vulkan"),),
    supplies=lambda context: supplies.packages(context, context.distribution.vulkan),
)
