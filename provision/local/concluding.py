"""Ends a local setup: runs the doctor's tests, and works out the result and the exit status."""

import msgspec

from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.checks.status import last_good, last_verdict
from gemma3n_setup.common.errors import Exit
from gemma3n_setup.provision.local.outcome import Ending
from gemma3n_setup.provision.local.request import FixRequest, Request
from gemma3n_setup.provision.local.user_interface import UserInterface
from gemma3n_setup.provision.planner.report import report_on


def end_setup(
    ending: Ending, request: Request, interface: UserInterface, snapshot: Snapshot | None
) -> Exit:
    """Complete the result and show it. `snapshot` is evidence that still holds, if there is any."""
    status = conclude(ending, request, interface, snapshot, with_doctor=request.fix is not None)
    interface.show_ending(ending, request)
    return status


def conclude(
    ending: Ending,
    request: Request,
    interface: UserInterface,
    snapshot: Snapshot | None,
    with_doctor: bool,
) -> Exit:
    """Fill in the outcome and, if all is done or `with_doctor`, the doctor's report."""
    fix = request.fix or FixRequest([])
    ending.settle()
    if ending.is_complete or with_doctor:
        snapshot = with_tests(request, interface, snapshot)
        diagnosis = diagnose(snapshot, request.profile, request.goal)
        ending.doctor = report_on(diagnosis)
        last_good.remember(diagnosis)
        last_verdict.remember(ending.doctor)
        if ending.outcome == "done":
            return (
                ending.doctor.exit_status(fix.must_be_ready) if fix.ends_on_verdict else Exit.GOOD
            )
    return Exit.WAITING if ending.outcome == "waiting" else Exit.FAILED


def with_tests(
    request: Request, interface: UserInterface, snapshot: Snapshot | None = None
) -> Snapshot:
    """Return this machine's evidence with the doctor's tests, which are run only once."""
    snapshot = snapshot or interface.examine(request)
    if not (snapshot.smoke or snapshot.why_no_smoke):
        interface.run_tests(snapshot, request)
    return snapshot


def document_of(ending: Ending, request: Request) -> object:
    """Return the run's JSON document. For doctor --fix that is the doctor's, with a `fix` key."""
    if request.fix is None:
        return ending
    fields = msgspec.to_builtins(ending)
    return fields.pop("doctor") | {"fix": fields}
