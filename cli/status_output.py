"""Prints a status, or writes it to a file, once or at an interval."""

import time
from pathlib import Path

from gemma3n_setup.checks.status.monitor import Monitor
from gemma3n_setup.checks.status.report import Status
from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.render.status import draw_status
from gemma3n_setup.common.files import write_for_caller


def print_status(monitor: Monitor, form: str, output: Path | None, every: int | None) -> None:
    _show(monitor.status(), form, output)
    while every:
        time.sleep(every)
        _show(monitor.status(), form, output)


def _show(found: Status, form: str, output: Path | None) -> None:
    if form == "text":
        terminal.out.print(draw_status(found), soft_wrap=True)
        return
    if form == "prometheus":
        from gemma3n_setup.checks.status.metrics import as_metrics

        text = as_metrics(found)
    else:
        text = terminal.as_json_line(found)
    if output:
        write_for_caller(output, text.encode())
    else:
        print(text, end="", flush=True)
