"""Words the guard's notice and its warning, as plain text for a login and a journal."""

import io

from rich.console import Group, RenderableType

from gemma3n_setup.checks.report import Report
from gemma3n_setup.cli.console import plain_console
from gemma3n_setup.cli.render.changes import draw_change, draw_changes, draw_way_back
from gemma3n_setup.cli.render.report import draw_root_causes
from gemma3n_setup.cli.terminal import plain, unwrapped
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.provision.guard.package_hook import Forecast


def notice_on(report: Report) -> str:
    """Return the notice. Its first line stands alone in a desktop's notification."""
    state = "has stopped working" if report.compared_with else "does not work here"
    headline = f"gemma3n-setup: Gemma 3n {state}. {causes()[report.root_causes[0]].title}."
    return _as_text(unwrapped(headline, ""), *draw_root_causes(report), *draw_changes(report))


def warning_on(forecast: Forecast) -> str:
    fault = forecast.fault
    return _as_text(
        unwrapped("gemma3n-setup: warning: the NPU will not work after a restart.", ""),
        plain(f"{fault.summary} [{fault.cause}]."),
        *map(draw_change, forecast.suspects),
        *draw_way_back(forecast.way_back),
    )


def _as_text(*parts: RenderableType) -> str:
    page = io.StringIO()
    plain_console(file=page, width=80).print(Group(*parts), crop=False)
    return page.getvalue()
