"""Decides whether setup may touch a machine, and puts the steps in order."""

from gemma3n_setup.checks.diagnosis import Diagnosis, parsing_evidence
from gemma3n_setup.checks.facts import igpu, system
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.remedies import fix_for
from gemma3n_setup.profiles import knowledge
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.profiles.sizes import format_size, parse_size
from gemma3n_setup.provision.planner import igpu_steps, npu_steps, runtime_steps, user_steps
from gemma3n_setup.provision.planner.context import Context
from gemma3n_setup.provision.planner.plan import KernelRequest, Plan, Step

NPU_STEPS = (npu_steps.kernel, npu_steps.xdna, npu_steps.xrt_step)
IGPU_STEPS = (igpu_steps.vulkan, igpu_steps.rocm_step, igpu_steps.hsa_override)
USER_STEPS = (user_steps.memlock, user_steps.access)
RUNTIME_STEPS = (runtime_steps.runtime, runtime_steps.npu_kernel)


def make_plan(diagnoses: list[Diagnosis], request: KernelRequest | None = None) -> Plan:
    """`diagnoses` has one entry for each user of one machine."""
    subject = diagnoses[0].subject
    plan = Plan(profile=subject.profile.name, synthetic=subject.snapshot.synthetic)
    try:
        with parsing_evidence():
            release = system.release(subject.evidence)
            plan.refusal = _refusal(diagnoses[0], release)
            if release.supported and not plan.refusal:
                context = Context(diagnoses, release.supported, request or KernelRequest())
                _add_steps(context)
                plan.steps = [*context.steps.values(), *_manual_steps(context, release)]
                plan.notes = [*context.notes, *_budget_notes(context), *_unknown_notes(context)]
    except Unknown as unknown:
        plan.refusal = f"There is too little evidence to plan from: {unknown}."
    return plan


def _refusal(diagnosis: Diagnosis, release: system.Release) -> str | None:
    for check in ("hardware", "npu"):
        outcome = diagnosis.findings[check].outcome
        if outcome.cause:
            fix = fix_for(outcome, release, "").summary
            return f"{outcome.summary} ({outcome.cause}). {fix}"
    if not release.supported:
        names = ", ".join(distribution.name for distribution in knowledge.distributions())
        return f"Setup supports {names}, and this is {release.name}. The doctor works anywhere."
    if system.is_application_container(diagnosis.subject.evidence):
        return "This is a container. Run setup on its host, which owns the kernel and the devices."
    return None


def _add_steps(context: Context) -> None:
    has_igpu = igpu.find(context.evidence) is not None  # without one, there is nothing to decode on
    all_steps = (*NPU_STEPS, *IGPU_STEPS, *USER_STEPS, *RUNTIME_STEPS)
    for plan_step in all_steps if has_igpu else (*NPU_STEPS, *USER_STEPS):
        if step := plan_step(context):
            context.steps[step.id] = step


def _manual_steps(context: Context, release: system.Release) -> list[Step]:
    """Root causes that no role mends."""
    user, new_kernel = context.evidence.user.name, "kernel" in context.steps
    return [
        Step(
            id=cause,
            role=None,
            state="manual",
            summary=(fix := fix_for(finding.outcome, release, user)).summary.rstrip("."),
            reason=finding.outcome.summary,
            reboot=fix.then == "reboot",
        )
        for cause, finding in context.diagnoses[0].by_cause("fail").items()
        if causes()[cause].step is None and not finding.outcome.waits_for
        # An iGPU that is newer than its kernel gets a driver along with the NPU.
        if not (new_kernel and cause == "amdgpu-not-loaded" and finding.outcome.shortfall)
    ]


def _budget_notes(context: Context) -> list[str]:
    budgets, gpu = context.profile.budgets, igpu.find(context.evidence)
    if not (budgets.system_memory or budgets.vram):
        return []
    pools = (gpu.memory("vram") or 0) + (gpu.memory("gtt") or 0) if gpu else 0
    sizes = (
        ("system memory", budgets.system_memory, system.memory_bytes(context.evidence)),
        ("iGPU memory", budgets.vram, pools),
    )
    return [
        f"The profile budgets {budget} of {what}, and this machine has {format_size(size)}."
        for what, budget, size in sizes
        if budget and 0 < size < parse_size(budget) < float("inf")
    ]


def _unknown_notes(context: Context) -> list[str]:
    error = context.evidence.session_error
    return [f"Steps may be missing, since {error}."] if error else []
