"""Gives the first user a folder for writing NPU programs with AMD's compiler."""

from gemma3n_setup.checks.facts import add_ons as facts
from gemma3n_setup.checks.facts import xrt
from gemma3n_setup.common import paths
from gemma3n_setup.profiles.knowledge import PackageSet, pins
from gemma3n_setup.profiles.npu_kernels import npu_kernels
from gemma3n_setup.provision.steps import add_on, supplies
from gemma3n_setup.provision.steps.context import Context
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply

NAME = "iron"


def plan(context: Context) -> Step | None:
    """Plan the environment, and XRT's headers from wherever XRT itself comes."""
    evidence, user = context.evidence, context.evidence.user
    if facts.has_users_own_iron(evidence):
        add_on.leave_alone(context, NAME, "it is in the Python environment that is in use")
    if (need := add_on.need_of(context, NAME)) is None:
        return None
    if "xrt" in context.steps and not context.will_run("xrt"):
        context.notes.append("IRON is left out until XRT is installed.")
        return None
    has_own_headers = any(one.is_self_built for one in xrt.installations(evidence))
    headers = PackageSet([]) if has_own_headers else context.distribution.xrt_headers
    folder = f"{user.home}/{paths.IRON_IN_HOME}"
    summary = (
        f"As {user.name}, make {folder}: an example, and a Python environment with pyxrt and"
        f" {pins().npu_compiler.identity}"
    )
    if headers.packages:
        summary += f". Install XRT's headers: {context.describe(headers)}"
    variables = context.installing(NAME, headers) | {
        "iron_user": user.name,
        "iron_wheels": context.profile.npu_kernel.wheels,
    }
    return add_on.installing(NAME, need, summary, variables)


def _downloads(_context: Context, _step: Step) -> list[PlannedDownload]:
    compiler = npu_kernels().compiler
    return [PlannedDownload("npu-compiler", compiler.download_bytes, compiler.licence)]


def _supplies(context: Context) -> list[Supply]:
    if NAME not in context.profile.wanted_add_ons:
        return []
    headers = supplies.packages(context, context.distribution.xrt_headers)
    return [*headers, *supplies.compiler(context)]


KIND = StepKind(
    id=NAME,
    role=NAME,
    plan=plan,
    companions=("xrt",),
    optional=True,
    repeatable=False,
    packages=(Packages(NAME),),
    downloads=_downloads,
    supplies=_supplies,
)
