"""Runs root's half of setup: the first run, and the one that carries on after a reboot."""

import json
import os

import msgspec
from msgspec.structs import replace

from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import Exit, Failure, message_of
from gemma3n_setup.common.text import printable
from gemma3n_setup.provision.ansible.running import Event
from gemma3n_setup.provision.bootstrap.lock import lock_out_others
from gemma3n_setup.provision.local import login_notice, resume
from gemma3n_setup.provision.local.bytecode import compiling_libraries
from gemma3n_setup.provision.local.concluding import conclude, document_of, end_setup, with_tests
from gemma3n_setup.provision.local.converge import converge
from gemma3n_setup.provision.local.kit_copy import release_kit
from gemma3n_setup.provision.local.outcome import Ending
from gemma3n_setup.provision.local.reboot_choice import Reboot
from gemma3n_setup.provision.local.rebooting import arrange_reboot, reboot_soon
from gemma3n_setup.provision.local.request import Request
from gemma3n_setup.provision.local.user_interface import UserInterface
from gemma3n_setup.provision.planner.reboots import MOST_REBOOTS
from gemma3n_setup.provision.planner.second_kernel import after_failed_smoke
from gemma3n_setup.provision.steps.catalogue import STEP_KINDS

CARRYING_ON = (
    "gemma3n-setup has not finished since the reboot.\n"
    f"systemctl status {resume.UNIT.name} shows if it is still at work. If not, run it again.\n"
)


def first_run(request: Request, interface: UserInterface) -> Exit:
    """Apply the user's request, show the result, and reboot if that is due and allowed."""
    login_notice.withdraw()
    ending, snapshot = _apply_and_test(request, interface)
    release_kit(request, ending)
    # Ask now and not at the start, since the installation may have taken a while.
    if ending.plan and ending.awaits_reboot and request.reboot is Reboot.ASK:
        interface.show_plan(ending.plan, request)
        if interface.agrees_to_reboot():
            request = replace(request, reboot=Reboot.NOW, is_attended=True)
    will_reboot = request.reboot is Reboot.NOW and arrange_reboot(ending, request, MOST_REBOOTS)
    try:
        return end_setup(ending, request, interface, snapshot)
    finally:  # a terminal that has gone away is no reason to stay up
        if will_reboot:
            reboot_soon()


def after_reboot(stored: resume.Resumption, interface: UserInterface) -> tuple[Exit, str]:
    """Carry on, and leave the result for the user's next login. Return its status and its text."""
    request, user = stored.request, users.subject(stored.request.user)
    login_notice.leave(user, CARRYING_ON)
    try:
        lock_out_others()
        os.environ.update(request.network)
        ending, snapshot = _apply_and_test(request, interface)
        release_kit(request, ending)
        if stored.reboots_left and arrange_reboot(ending, request, stored.reboots_left):
            reboot_soon()
            if ending.rebooting:
                return Exit.WAITING, "Rebooting again."
        ending.resumed = True
        status = conclude(ending, request, interface, snapshot, with_doctor=True)
    except (Failure, OSError) as error:
        reason = printable(message_of(error))
        login_notice.leave(user, f"gemma3n-setup stopped after the reboot.\n\n{reason}\n")
        raise
    verdict = ending.doctor.verdict if ending.doctor else ending.outcome
    headline = f"gemma3n-setup carried on after the reboot: {verdict}."
    text = f"{headline}\n\n{interface.ending_as_text(ending)}"
    document = json.dumps(msgspec.to_builtins(document_of(ending, request)))
    login_notice.leave(user, text, f"{document}\n")
    return status, text


def _apply_and_test(request: Request, interface: UserInterface) -> tuple[Ending, Snapshot | None]:
    """Apply the plan. If that completes it, also return the evidence with the doctor's tests."""
    ending = _apply(request, interface)
    if not ending.is_complete:
        return ending, None
    snapshot = with_tests(request, interface)
    second = after_failed_smoke(diagnose(snapshot, request.profile), retry=False)
    if not (second and request.may_replace_npu_kernel):
        return ending, snapshot
    interface.show_note("The ready-made NPU kernel failed, so setup compiles its own.")
    compiled = _apply(replace(request, kernel=second[0]), interface)
    compiled.changed[:0] = ending.changed
    compiled.needs_login |= ending.needs_login
    if compiled.plan and ending.plan:
        compiled.plan.notes = list(dict.fromkeys([*ending.plan.notes, *compiled.plan.notes]))
    return compiled, None


def _apply(request: Request, interface: UserInterface) -> Ending:
    """Run the playbook. An optional step that fails is noted in the request, for later runs."""
    with compiling_libraries() as begin_compiling, interface.following_ansible() as show:

        def follow(event: Event) -> None:
            if event.kind == "step":  # Ansible's start and the preflight use more than one core
                begin_compiling()
            show(event)

        run = converge(request, follow)
    if run.plan:
        run.plan.notes += run.notes
    if run.failure and run.failure.optional_step:
        request.given_up = run.failure
    return Ending(
        changed=run.changed,
        plan=run.plan,
        failure=run.failure or request.given_up,
        log=str(run.log),
        needs_login=any(kind.needs_login for kind in STEP_KINDS.values() if kind.id in run.steps),
    )
