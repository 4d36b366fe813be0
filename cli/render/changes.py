"""Draws what has changed since the stack last worked, and the way back."""

from collections.abc import Iterator

from rich.console import RenderableType

from gemma3n_setup.checks.changes import Change
from gemma3n_setup.checks.explain.pages import AFTERWARDS
from gemma3n_setup.checks.remedies import Fix
from gemma3n_setup.checks.report import Report
from gemma3n_setup.cli.terminal import plain, unwrapped

Parts = Iterator[RenderableType]


def draw_changes(report: Report) -> Parts:
    """Draw the changes if there is a fault, or if a snapshot was named to compare with."""
    baseline = report.compared_with
    if baseline is None or not (report.root_causes or baseline.kind == "snapshot"):
        return
    if not report.changes:
        yield plain(f"\nNo version or option has changed {baseline}.")
        return
    yield plain(f"\nWhat changed {baseline}:", "bold")
    yield from map(draw_change, report.changes)
    if any(change.explains for change in report.changes):
        yield plain("A change with a * can explain the fault.", "dim")
    yield from draw_way_back(report.way_back)


def draw_change(change: Change) -> RenderableType:
    if change.explains:
        return unwrapped(f"  * {change}", "yellow")
    return unwrapped(f"    {change}", "")


def draw_way_back(fixes: list[Fix]) -> Parts:
    for fix in fixes:
        yield plain("The way back: ", "bold") + plain(fix.summary)
        yield from (unwrapped(f"    {command}", "cyan") for command in fix.commands)
        if fix.then:
            yield plain(AFTERWARDS[fix.then])
