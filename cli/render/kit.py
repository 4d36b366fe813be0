"""Draws what a kit is for, and what is wrong with it."""

from datetime import date

from rich.console import Group, RenderableType
from rich.filesize import decimal

from gemma3n_setup.cli.terminal import plain, unwrapped
from gemma3n_setup.common.text import counted
from gemma3n_setup.provision.kit.checking import KitReport


def draw_kit(report: KitReport) -> RenderableType:
    age = counted(max(0, (date.today() - report.made_on).days), "day")
    verdict = plain("The kit is whole.", "green")
    if report.problems:
        verdict = plain("The kit is not as it was made. Copy it again, or make it again.", "red")
    return Group(
        plain(
            f"For {report.release}, Python {report.python}, on {' or '.join(report.chips)}", "bold"
        ),
        plain(
            f"Profile {report.profile}: {counted(report.files, 'file')}, {decimal(report.bytes)}"
        ),
        plain(f"Made on {report.made_on}, {age} ago, by gemma3n-setup {report.tool}"),
        unwrapped(f"Fingerprint: {report.fingerprint}", ""),
        *(plain(f"Note: {note}", "yellow") for note in report.notes),
        *(unwrapped(f"{one.state}: {one.file}", "red") for one in report.problems),
        verdict,
    )
