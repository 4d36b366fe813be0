"""How setup ends, whether or not it had anything to do."""

import msgspec
from rich.console import Group, RenderableType

from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.report import report_on
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.cli import examining, terminal
from gemma3n_setup.cli.render.plan import draw_plan
from gemma3n_setup.cli.render.report import draw_report
from gemma3n_setup.cli.terminal import as_called, plain
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import Exit
from gemma3n_setup.provision.outcome import Ending
from gemma3n_setup.provision.request import FixRequest, Request

REBOOT_QUESTION = "Reboot now, and let setup carry on by itself? It reboots twice at most."


def end_setup(ending: Ending, request: Request, unchanged: Snapshot | None = None) -> Exit:
    """`unchanged` is evidence that still holds."""
    status = conclude(ending, request, unchanged, with_doctor=request.fix is not None)
    document, is_limited = document_of(ending, request), request.fix is not None
    terminal.show(document, request.as_json, lambda: draw_ending(ending, is_limited))
    return status


def conclude(
    ending: Ending, request: Request, snapshot: Snapshot | None, with_doctor: bool
) -> Exit:
    """Fill in the outcome and, if all is done or `with_doctor`, the doctor's report."""
    fix = request.fix or FixRequest([])
    ending.settle()
    status = Exit.WAITING if ending.outcome == "waiting" else Exit.FAILED
    if ending.outcome == "done" or with_doctor:
        snapshot = snapshot or examining.snapshot_for(None, request.user)
        examining.run_tests(snapshot, request.profile, users.subject(request.user), None, fix.quick)
        ending.doctor = report_on(diagnose(snapshot, request.profile))
        if ending.outcome == "done":
            verdict = examining.exit_status(ending.doctor, fix.must_be_ready)
            return verdict if fix.ends_on_verdict else Exit.GOOD
    return status


def document_of(ending: Ending, request: Request) -> object:
    """doctor --fix prints the doctor's document, as the doctor always does."""
    if request.fix is None:
        return ending
    fields = msgspec.to_builtins(ending)
    return fields.pop("doctor") | {"fix": fields}


def draw_ending(ending: Ending, is_limited: bool = False) -> RenderableType:
    """Whoever asked for a few steps is not sent on to the whole of setup."""
    again = "the same command" if is_limited else as_called("gemma3n-setup setup")
    plan = ending.plan
    parts = [draw_report(ending.doctor)] if ending.doctor else []
    if ending.failure and ending.outcome == "failed":
        failure = ending.failure
        parts += [
            plain(f"\nSetup stopped: {failure.cause}.", "bold red"),
            plain(f"Task: {failure.task}\nIt said: {failure.evidence}"),
            plain(f"Next: {failure.next_step} Then run {again} again; it carries on."),
            plain(f"To take back what it did: {as_called('gemma3n-setup undo')}"),
            plain(f"Full log (root only): {ending.log}"),
        ]
    elif plan and ending.outcome == "refused":
        parts.append(draw_plan(plan))
    elif plan and ending.rebooting:
        parts.append(
            plain("Rebooting. Setup carries on by itself, and reports at your next login.")
        )
    elif plan and ending.outcome == "waiting":
        action = "Reboot" if plan.can_reboot else "Take the steps above"
        parts += [draw_plan(plan), plain(f"{action}, then run {again} again.", "bold")]
    else:
        parts += [plain(f"Note: {note}") for note in (plan.notes if plan else ())]
        if ending.changed:
            advice = (
                "Log out and in again, so that your own sessions get any new groups and limits."
            )
            parts.append(plain(advice))
        elif not ending.resumed:
            parts.append(plain("Setup had nothing to change."))
    return Group(*parts)
