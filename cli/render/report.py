"""Draws the doctor's report.

The checks come first, so that the verdict and the fix end up on screen.
"""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from gemma3n_setup.checks.explain.pages import AFTERWARDS
from gemma3n_setup.checks.goals import GEMMA3N, GOALS, Goal
from gemma3n_setup.checks.remedies import Fix
from gemma3n_setup.checks.report import CheckReport, Report
from gemma3n_setup.checks.rules.graph import APPLICATIONS
from gemma3n_setup.cli.render.changes import draw_changes
from gemma3n_setup.cli.render.smoke import draw_stages
from gemma3n_setup.cli.render.symptom import draw_application_fault, draw_symptom
from gemma3n_setup.cli.terminal import as_called, is_narrow, plain, unwrapped
from gemma3n_setup.inference.smoke.report import names_of
from gemma3n_setup.profiles.add_ons import add_ons
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.profiles.knowledge import chips

DOCTOR = "gemma3n-setup doctor"
STYLES = {"pass": "green", "warn": "yellow", "fail": "bold red"}
OPTIONAL = {
    *("tuning", "npu-log", "xrt-validate", "rocblas", "model", "service"),
    *("gpu-log", "packages", "boot-options", "compute-access", "rocm-paths"),
    *(check.id for check in APPLICATIONS),
}
NEXT = {
    "gemma3n-setup chat": "Download Gemma 3n, and talk to it.",
    "gemma3n-setup serve": "Serve it to any OpenAI client.",
    "gemma3n-setup model fit": "See which model and context fit this machine.",
    "gemma3n-setup bench": "Measure its speed on each device.",
}


def draw_report(report: Report) -> RenderableType:
    return Group(*_sections(report))


def _sections(report: Report) -> Iterator[RenderableType]:
    goal = GOALS[report.goal]
    about = f"{report.distribution or 'Linux'}, user {report.user}"
    if goal is not GEMMA3N:
        about += f", for {goal.title}"
    yield plain(about + (" (a synthetic example)" if report.synthetic else "") + "\n", "bold")
    yield _checks(report)
    if report.smoke:
        yield from ("", draw_stages(report.smoke))
    for check in report.to_mend("warn"):
        yield from _cause("Warning", "yellow", check, goal)
    if (then := report.recorded) and (then.root_causes, then.warnings) != (
        report.root_causes,
        report.warnings,
    ):
        found = ", ".join(then.root_causes + then.warnings) or "nothing"
        yield plain(f"\nThe tool that saved this snapshot found: {found[:500]}", "dim")
    if report.suggested_goals:
        yield from _other_goals(report.suggested_goals)
    if report.symptom:
        yield from draw_symptom(report.symptom)
    yield from ("", _verdict(report, goal))
    if report.verdict == "ready" and goal is GEMMA3N and not report.symptom:
        yield _what_next(report)
    yield from draw_root_causes(report)
    yield from draw_changes(report)
    if report.application_fault:
        yield from draw_application_fault(report.application_fault)


def draw_root_causes(report: Report) -> Iterator[RenderableType]:
    for check in report.to_mend("fail"):
        label = "Root cause" if check.cause == report.root_causes[0] else "Separate cause"
        yield from _cause(label, "bold red", check, GOALS[report.goal])


def _checks(report: Report) -> Table:
    table, blocked, idle = Table.grid(padding=(0, 2)), defaultdict(list), []
    for _ in range(1 if is_narrow() else 2):
        table.add_column(no_wrap=True)
    table.add_column(overflow="fold")

    def add(status: Text, title: str, summary: str, style: str = "") -> None:
        cells = (f"{title}: {summary}",) if is_narrow() else (title, summary)
        table.add_row(status, *map(plain, cells), style=style)

    for check in report.checks:
        if check.id in OPTIONAL and check.status in ("skipped", "blocked"):
            idle.append(check.title)
        elif check.blocked_by:
            blocked[check.blocked_by].append(check.title)
        else:
            add(plain(check.status, STYLES.get(check.status, "dim")), check.title, check.summary)
    for check in report.checks:
        if check.id in blocked:
            add(plain("blocked"), f"by {check.title}", ", ".join(blocked[check.id]), "dim")
    if idle and not blocked:
        add(plain("skipped"), "absent or not run", ", ".join(idle), "dim")
    return table


def _other_goals(names: list[str]) -> Iterator[RenderableType]:
    titles = " or ".join(GOALS[name].title for name in names)
    yield plain(f"\nIf you only want {titles}, ask for that:")
    for name in names:
        yield unwrapped(f"    {as_called(f'gemma3n-setup doctor --for {name}')}", "cyan")


def _verdict(report: Report, goal: Goal) -> Text:
    if report.verdict == "ready":
        proof = f"Gemma 3n gave right answers on {names_of(goal.devices)}."
        if goal.proof == "rocblas":
            proof = "ROCm computed a product rightly on the iGPU."
        if goal.is_application:
            proof += f" No fault of {goal.title}'s was observed, though it ran no model."
        return plain(f"READY: {proof}", "bold green")
    if report.verdict == "not-ready":
        return plain("NOT READY", "bold red")
    checks = {check.id: check for check in report.checks}
    why = checks[goal.id if checks[goal.proof].status == "pass" else goal.proof].summary
    unknown = ", ".join(check.title for check in report.checks if check.status == "unknown")
    unread = f" These could not be checked: {unknown}." if unknown else ""
    what = "inference" if goal is GEMMA3N else goal.title
    verdict = f"CONFIGURED: no fault found, but {what} is not proven ({why}).{unread}"
    return plain(verdict, "bold yellow")


def _what_next(report: Report) -> RenderableType:
    lines = [plain("\nWhat to do next:", "bold")]
    for command, purpose in (NEXT | _next_on_the_npu(report)).items():
        lines += [unwrapped(f"    {as_called(command)}", "cyan"), plain(f"        {purpose}")]
    return Group(*lines)


def _next_on_the_npu(report: Report) -> dict[str, str]:
    if "fastflowlm" in report.proofs:
        return {"gemma3n-setup chat --device npu": "Talk to FastFlowLM's Gemma, on the NPU."}
    family = report.hardware.npu.family if report.hardware.npu else ""
    architectures = {chip.architecture for chip in chips().npus if chip.family == family}
    if architectures & {*add_ons()["fastflowlm"].architectures}:
        return {"gemma3n-setup setup --with fastflowlm": "Run Gemma 4 on the NPU itself."}
    if "iron" in report.proofs:
        return {}
    return {"gemma3n-setup setup --with iron": "Write your own programs for the NPU."}


def _cause(label: str, style: str, check: CheckReport, goal: Goal) -> Iterator[RenderableType]:
    assert check.cause
    assert check.remedy
    record = causes()[check.cause]
    yield plain(f"\n{label}: {record.title}", style) + plain(f" [{check.cause}]", "dim")
    yield plain(record.explanation)
    yield plain("Evidence: ", "bold") + plain(f"{check.title}: {check.summary}")
    yield from (plain(f"  - {line}") for line in check.evidence)
    for other in check.alternatives:
        yield plain("Not certain: ", "bold") + plain(
            f"it could be {other.cause}. To tell: {other.test}."
        )
    yield from draw_fix(check.remedy, goal=goal)


def draw_fix(
    fix: Fix, with_confirmation: bool = True, goal: Goal = GEMMA3N
) -> Iterator[RenderableType]:
    doctor = DOCTOR if goal is GEMMA3N else f"{DOCTOR} --for {goal.id}"
    if fix.by_setup and not any(command.startswith("gemma3n-setup") for command in fix.commands):
        yield plain("Fix: ", "bold") + plain(as_called(f"{doctor} --fix"), "cyan")
        if goal is GEMMA3N:
            everything = plain(as_called("gemma3n-setup setup"))
            yield plain("Or with all else that is missing: ") + everything
        yield plain("Or by hand: ", "bold") + plain(fix.summary)
    else:
        yield plain("Fix: ", "bold") + plain(fix.summary)
    yield from (unwrapped(f"    {as_called(command)}", "cyan") for command in fix.commands)
    if fix.then:
        yield plain(AFTERWARDS[fix.then])
    if with_confirmation and (fix.commands or fix.then):
        yield plain("To confirm: ", "bold") + plain(
            as_called(doctor if fix.confirm == DOCTOR else fix.confirm)
        )
