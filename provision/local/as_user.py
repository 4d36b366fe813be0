"""Runs the user's half of setup: the preview, the consent, and the hand-over to root."""

from msgspec.structs import replace

from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.versions import why_not_downgrade
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.provision.local.concluding import end_setup, with_tests
from gemma3n_setup.provision.local.outcome import Ending
from gemma3n_setup.provision.local.reboot_choice import Reboot
from gemma3n_setup.provision.local.request import Request
from gemma3n_setup.provision.local.user_interface import UserInterface
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.planner.second_kernel import after_failed_smoke
from gemma3n_setup.provision.steps.update import version_present


def apply(
    plan: Plan,
    request: Request,
    snapshot: Snapshot,
    interface: UserInterface,
    kernel: Kernel | None = None,
) -> int:
    """Carry out a plan, becoming root only if there is something to do. Return the exit status."""
    # Only root can see another user's session, and so what that user lacks.
    is_incomplete = bool(snapshot.evidence.session_error)
    if not (plan.steps or plan.refusal or is_incomplete):
        tested = diagnose(with_tests(request, interface, snapshot), request.profile)
        second = after_failed_smoke(tested, request.kernel.retry)
        if second and request.may_replace_npu_kernel:
            request, plan = replace(request, kernel=second[0]), second[1]
    has_work = not plan.refusal and bool(plan.having("needed") or is_incomplete)
    if refusal := why_not_downgrade(version_present(snapshot.evidence)):
        if has_work and not request.force_update:
            raise Failure(refusal)
        has_work = not plan.refusal and request.force_update
    if not has_work and (request.reboot is Reboot.LATER or not plan.can_reboot):
        return end_setup(Ending(plan=plan), request, interface, snapshot)

    interface.show_plan(plan, request)
    if has_work:
        will_reboot = request.reboot is Reboot.NOW and any(step.reboot for step in plan.steps)
        interface.require_consent(
            "Apply this plan as root, and reboot?" if will_reboot else "Apply this plan as root?"
        )
    elif request.reboot is Reboot.ASK:
        if not interface.agrees_to_reboot():
            return end_setup(Ending(plan=plan), request, interface, snapshot)
        request = replace(request, reboot=Reboot.NOW, is_attended=True)

    from gemma3n_setup.provision.bootstrap.elevate import continue_as_root

    return continue_as_root(request, kernel)
