"""Gives the smoke inference an NPU kernel: a ready-made one, or else our own."""

from typing import Any

from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.checks.facts import installed, npu
from gemma3n_setup.checks.facts.installed import KernelRecord
from gemma3n_setup.checks.rules.inference import KERNEL_FAULTY, MAY_BE_THE_KERNEL
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.profiles.npu_kernels import (
    npu_kernels,
    ready_made_downloads,
    ready_made_identity,
)
from gemma3n_setup.profiles.profile import NpuKernelChoice
from gemma3n_setup.provision.steps import supplies
from gemma3n_setup.provision.steps.context import Context, has_igpu
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply

READY_MADE, COMPILE = "ready-made", "compile"
READY_MADE_VARIABLE = "runtime_npu_kernel_ready_made"


def plan(context: Context) -> Step | None:
    """Plan the NPU kernel that --npu-kernel names, or else the first route that has not failed."""
    record = installed.npu_kernel_record(context.evidence)
    if record and record.architecture != _architecture(context):
        record = None
    if context.kernel_request.folder:
        return _install_given(context, record)
    if "xrt" in context.steps and not context.will_run("xrt"):
        return None
    routes = _routes(context.profile.npu_kernel)
    if READY_MADE in routes and (reason := _why_download(context, record, routes)):
        return _ready_made(context, reason, COMPILE in routes)
    if COMPILE in routes and (reason := _why_compile(context, record, routes)):
        return _compiled(context, reason, _ready_made_error(context, record))
    if routes and record and record.error and _why_missing(context):
        context.notes.append(f"There is no NPU kernel: {record.error}. --retry tries again.")
    return None


def smoke_failure(diagnosis: Diagnosis) -> str:
    """Return how the smoke inference failed, if another NPU kernel might do better."""
    outcome = diagnosis.findings["smoke"].outcome
    if outcome.cause not in (KERNEL_FAULTY, *MAY_BE_THE_KERNEL):
        return ""
    return " ".join(outcome.evidence[0].split())[:300] or outcome.summary


def _routes(choice: NpuKernelChoice) -> list[str]:
    """Return the routes that a profile allows. `build = false` alone means no kernel at all."""
    if choice.route == READY_MADE:
        return [READY_MADE]
    if not choice.build:
        return []
    return [COMPILE] if choice.route == COMPILE else [READY_MADE, COMPILE]


def _architecture(context: Context) -> str:
    return npu.required(context.evidence).chip.architecture


def _why_missing(context: Context) -> str:
    need = context.need("npu_kernel", "npu-kernel")
    return need.reason if need else ""


def _is_retry(context: Context, record: KernelRecord | None) -> bool:
    """Tell whether --retry applies. It starts a failed NPU kernel again, and keeps a good one."""
    request = context.kernel_request
    has_failed = request.compiled_one_failed or bool(record and record.error)
    return request.retry and has_failed and not request.was_built


def _ready_made_error(context: Context, record: KernelRecord | None) -> str:
    """Return why the ready-made kernel is of no use here, if that is known."""
    if record is None:
        return ""
    if not record.is_ready_made:
        return record.ready_made_error
    failure = context.kernel_request.ready_made_failure or smoke_failure(context.diagnoses[0])
    return record.error or failure


def _why_download(context: Context, record: KernelRecord | None, routes: list[str]) -> str:
    identity = ready_made_identity(_architecture(context), context.profile.downloads)
    if _is_retry(context, record):
        return "--retry asks for it"
    if record and record.is_ready_made and record.source != identity:
        return "the ready-made kernel's pins have changed"
    if record and record.built_here and COMPILE not in routes:
        return "the profile asks for the ready-made kernel"
    return "" if _ready_made_error(context, record) else _why_missing(context)


def _why_compile(context: Context, record: KernelRecord | None, routes: list[str]) -> str:
    if _is_retry(context, record):
        return "--retry asks for it"
    if record is None:
        return _why_missing(context)
    if record.is_ready_made and (error := _ready_made_error(context, record)):
        return f"the ready-made kernel failed: {error}"
    if record.is_ready_made and READY_MADE not in routes:
        return "the profile asks for a compiled kernel"
    if record.built_here and record.source != pins().npu_compiler.identity:
        return "the compiler's pins have changed"
    return "" if record.error else _why_missing(context)


def _install_given(context: Context, record: KernelRecord | None) -> Step | None:
    request = context.kernel_request
    if record and record.source == request.sha256 and not _why_missing(context):
        return None
    how = {"runtime_npu_kernel_folder": request.folder}
    return _step(context, "Install the given NPU kernel", "--npu-kernel names one", how)


def _ready_made(context: Context, reason: str, may_compile: bool) -> Step:
    architecture = _architecture(context)
    names = ready_made_downloads(architecture)
    summary = f"Install {npu_kernels().ready_made[architecture]['title']} (third party)"
    if may_compile:
        summary += (
            ". If it cannot be had, or its product fails, setup compiles its own with AMD's"
            f" compiler ({npu_kernels().compiler.download_bytes / 1e6:.0f} MB), even after a reboot"
        )
    how = {READY_MADE_VARIABLE: True, "runtime_npu_kernel_downloads": context.replacements(*names)}
    return _step(context, summary, reason, how)


def _compiled(context: Context, reason: str, ready_made_error: str) -> Step:
    identity = pins().npu_compiler.identity
    summary = (
        "Build the NPU test kernel, as the user nobody, with AMD's compiler wheels"
        f" ({identity}; third party, no published hashes). Setup goes on if this fails"
    )
    how = {
        "runtime_npu_kernel_wheels": context.profile.npu_kernel.wheels,
        "runtime_npu_kernel_ready_made_error": ready_made_error,
    }
    return _step(context, summary, reason, how)


def _step(context: Context, summary: str, reason: str, how: dict[str, Any]) -> Step:
    # The role would go by its own record of past attempts, and this step has weighed that.
    decided = {"runtime_llama_cpp": False, "runtime_npu_kernel_retry": True}
    return Step(
        id="npu_kernel",
        role="runtime",
        summary=summary,
        reason=reason,
        variables={"runtime_npu_architecture": _architecture(context), **how, **decided},
    )


def _downloads(context: Context, step: Step) -> list[PlannedDownload]:
    if context.kernel_request.folder:
        return []
    if step.variables.get(READY_MADE_VARIABLE):
        return context.downloading(*ready_made_downloads(_architecture(context)))
    compiler = npu_kernels().compiler
    return [PlannedDownload("npu-compiler", compiler.download_bytes, compiler.licence)]


def _supplies(context: Context) -> list[Supply]:
    if context.kernel_request.folder:
        return []
    names, end = ready_made_downloads(_architecture(context)), f"{_architecture(context)} kernel"
    by_route = {
        READY_MADE: [Supply("download", names, route_to=end)],
        COMPILE: supplies.compiler(context, end),
    }
    return [one for route in _routes(context.profile.npu_kernel) for one in by_route[route]]


KIND = StepKind(
    id="npu_kernel",
    role="runtime",
    plan=plan,
    needs=(has_igpu,),
    repeatable=False,
    downloads=_downloads,
    supplies=_supplies,
)
