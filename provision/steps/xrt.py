"""Installs XRT, through which programs reach the NPU."""

from gemma3n_setup.checks.facts import system, xrt
from gemma3n_setup.checks.facts.evidence import version
from gemma3n_setup.checks.remedies import fix_for
from gemma3n_setup.provision.steps import supplies
from gemma3n_setup.provision.steps.context import Context, manual
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import Step


def plan(context: Context) -> Step | None:
    """Plan XRT's packages, unless the user has built their own XRT."""
    need, wanted = context.need("xrt", "xrt", "pyxrt"), context.distribution.xrt
    if need is None:
        return None
    if own := [one for one in xrt.installations(context.evidence) if one.is_self_built]:
        summary = f"Complete your own {own[0]}, or remove it. Packages beside it would mix versions"
        return manual("xrt", summary, need.reason)
    if wanted is None:
        return manual("xrt", fix_for(need.outcome, context.release, "").summary[:-1], need.reason)
    summary = f"Install XRT, its NPU plugin and pyxrt: {context.describe(wanted)}"
    namesake = system.packages(context.evidence).get("python3-xrt")
    if namesake and version(namesake.version) < (2,):
        summary += ". This replaces the X-ray package that is also called python3-xrt"
    variables = context.installing("xrt", wanted)
    return Step(id="xrt", role="xrt", summary=summary, reason=need.reason, variables=variables)


KIND = StepKind(
    id="xrt",
    role="xrt",
    plan=plan,
    packages=(Packages("xrt", upgrade=True),),
    supplies=lambda context: supplies.packages(context, context.distribution.xrt),
)
