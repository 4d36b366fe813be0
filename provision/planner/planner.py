"""Decides whether setup may touch a machine, and which steps it takes there."""

from collections.abc import Collection

from gemma3n_setup.checks.diagnosis import Diagnosis, parsing_evidence
from gemma3n_setup.checks.facts import boot, system
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.remedies import fix_for
from gemma3n_setup.checks.rules.add_ons import why_not_on_this_chip
from gemma3n_setup.checks.rules.outcome import Outcome
from gemma3n_setup.profiles import knowledge
from gemma3n_setup.profiles.add_ons import add_ons
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.provision.planner import notes, unfinished
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.planner.selection import fits, select
from gemma3n_setup.provision.steps import update
from gemma3n_setup.provision.steps.apt_sources import put_off_while_apt_is_broken
from gemma3n_setup.provision.steps.catalogue import STEP_KINDS
from gemma3n_setup.provision.steps.context import Context
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import Step


def make_plan(
    diagnoses: list[Diagnosis],
    request: KernelRequest | None = None,
    only: Collection[str] | None = None,
    skip: Collection[str] = (),
) -> Plan:
    """Plan one machine, from a diagnosis for each of its users.

    `only` limits the plan to those steps and their companions, and `skip` leaves steps out.
    """
    subject = diagnoses[0].subject
    plan = Plan(profile=subject.profile.name, synthetic=subject.snapshot.synthetic)
    try:
        with parsing_evidence():
            release = system.release(subject.evidence)
            plan.refusal = _refusal(diagnoses[0], release)
            if release.supported and not plan.refusal:
                context = Context(diagnoses, release, release.supported, request or KernelRequest())
                _fill_in(plan, context, select(context, only, skip), is_limited=only is not None)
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
        return (
            f"Setup supports {names} and their derivatives, unless they are image-based."
            f" This is {release.name}. The doctor works anywhere."
        )
    if system.is_application_container(diagnosis.subject.evidence):
        return "This is a container. Run setup on its host, which owns the kernel and the devices."
    for name in reversed(diagnosis.subject.profile.wanted_add_ons):
        if reason := why_not_on_this_chip(name, diagnosis.subject):
            return f"{reason}. {add_ons()[name].instead}."
    return None


def _fill_in(plan: Plan, context: Context, kinds: list[StepKind], is_limited: bool) -> None:
    interrupted = unfinished.steps_to_repeat(context)
    for kind in kinds:
        if step := _decide(kind, context, interrupted.get(kind.id)):
            context.steps[kind.id] = step
    put_off_while_apt_is_broken(context)
    # A limited run that has nothing to do must not finish the work of steps outside its limit.
    has_work = any(map(context.will_run, context.steps))
    # Any work as root replaces root's copy, so a limited plan has to show that too.
    if is_limited and has_work and update.KIND not in kinds and (step := update.plan(context)):
        context.steps[step.id] = step
    if unfinished.REPAIR in interrupted and (has_work or not is_limited):
        context.steps = {unfinished.REPAIR: interrupted[unfinished.REPAIR], **context.steps}

    plan.steps = [*context.steps.values(), *([] if is_limited else _manual_steps(context))]
    plan.download_bytes = sum(one.bytes for step in plan.having("needed") for one in step.downloads)
    plan.encrypted_disk = boot.is_encrypted(context.evidence)
    plan.notes = notes.notes_on(context, is_limited)


def _decide(kind: StepKind, context: Context, interrupted: Step | None) -> Step | None:
    """Plan one step afresh. If that finds nothing to do now, repeat its interrupted run."""
    step = kind.plan(context)
    is_settled = step and step.state in ("needed", "manual") and not step.decided_afterwards
    if interrupted and not is_settled:
        step = interrupted
    if step and step.state == "needed":
        step.downloads = kind.downloads(context, step)
        step.mends = list(dict.fromkeys([*step.mends, *context.checks_mended_by(kind.id)]))
    return step


def _manual_steps(context: Context) -> list[Step]:
    """Return a step for the user to take, for each root cause that no role can mend here."""
    steps = []
    for cause, finding in context.diagnoses[0].by_cause("fail").items():
        if _is_left_to_the_user(cause, finding.outcome, context):
            fix = fix_for(finding.outcome, context.release, context.evidence.user.name)
            step = Step(
                id=cause,
                role=None,
                state="manual",
                summary=fix.summary.rstrip("."),
                reason=finding.outcome.summary,
                reboot=fix.then == "reboot",
            )
            steps.append(step)
    return steps


def _is_left_to_the_user(cause: str, outcome: Outcome, context: Context) -> bool:
    if outcome.waits_for:
        return False
    if cause == "kernel-boot-failed" and context.will_run("boot_trial"):
        return False
    # An iGPU that is newer than its Linux kernel gets a driver along with the NPU.
    is_too_new = cause in ("amdgpu-not-loaded", "gpu-firmware-missing") and outcome.shortfall
    if is_too_new and "kernel" in context.steps:
        return False
    step = causes()[cause].step
    return step is None or outcome.is_elsewhere or not fits(STEP_KINDS[step], context)
