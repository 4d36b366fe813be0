"""How setup ends, whether or not it had anything to do."""

from typing import Literal

import msgspec
from rich.console import Group, RenderableType

from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.history import TaskFailure
from gemma3n_setup.checks.report import Report, report_on
from gemma3n_setup.cli import doctor, terminal
from gemma3n_setup.cli.render.plan import draw_plan
from gemma3n_setup.cli.render.report import draw_report
from gemma3n_setup.cli.terminal import as_called, plain
from gemma3n_setup.common.errors import Exit
from gemma3n_setup.common.users import User
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.planner.plan import Plan


class Ending(msgspec.Struct, kw_only=True):
    """The document that setup --json prints."""

    schema: int = 1
    outcome: Literal["done", "waiting", "failed", "refused"] = "done"
    changed: list[str] = []
    # What is left to do.
    plan: Plan | None = None
    failure: TaskFailure | None = None
    log: str | None = None
    doctor: Report | None = None


def end_setup(ending: Ending, profile: Profile, user: User, as_json: bool) -> Exit:
    status = Exit.FAILED
    if ending.plan and ending.plan.refusal:
        ending.outcome = "refused"
    elif ending.failure:
        ending.outcome = "failed"
    elif ending.plan and ending.plan.steps:
        ending.outcome, status = "waiting", Exit.WAITING
    else:
        snapshot = doctor.snapshot_for(None, user.pw_name)
        doctor.run_tests(snapshot, profile, user, None)
        ending.doctor = report_on(diagnose(snapshot, profile))
        status = doctor.exit_status(ending.doctor)
    terminal.show(ending, as_json, lambda: _draw(ending))
    return status


def _draw(ending: Ending) -> RenderableType:
    again, plan = as_called("gemma3n-setup setup"), ending.plan
    if ending.failure and ending.outcome == "failed":
        failure = ending.failure
        return Group(
            plain(f"\nSetup stopped: {failure.cause}.", "bold red"),
            plain(f"Task: {failure.task}\nIt said: {failure.evidence}"),
            plain(f"Next: {failure.next_step} Then run {again} again; it carries on."),
            plain(f"Full log (root only): {ending.log}"),
        )
    if plan and not ending.doctor:
        action = "Reboot" if plan.having("pending-reboot") else "Take the steps above"
        advice = [] if plan.refusal else [plain(f"{action}, then run {again} again.", "bold")]
        return Group(draw_plan(plan), *advice)
    assert ending.doctor
    notes = [plain(f"Note: {note}") for note in plan.notes] if plan else []
    changes = "Log out and in again, so that your own sessions get any new groups and limits."
    closing = changes if ending.changed else "Setup had nothing to change."
    return Group(draw_report(ending.doctor), *notes, plain(closing))
