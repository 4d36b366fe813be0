"""Defines the `status` command."""

from enum import StrEnum
from typing import Annotated

import typer

from gemma3n_setup.checks.status.monitor import Monitor
from gemma3n_setup.cli import options
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.common.files import require_writable

# Each poll asks the NPU's firmware about every context.
SHORTEST_INTERVAL, LONGEST_INTERVAL = 1, 3600


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    PROMETHEUS = "prometheus"


def status(
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep it up to date, with graphs. q ends it.")
    ] = False,
    interval: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=SHORTEST_INTERVAL,
            max=LONGEST_INTERVAL,
            help="Between updates of --watch. Default: 1.",
        ),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="With --watch, json prints a line each time.")
    ] = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the last verdict, the service, and what uses the NPU and the iGPU. Needs no root."""
    form = options.chosen_format(Format, form, as_json, output)
    if interval and not watch:
        raise BadInput("--interval goes with --watch.")
    if output:
        require_writable(output)
    monitor, seconds = Monitor(), interval or SHORTEST_INTERVAL
    # Only now, so that importing rich fills the time between the first two samples.
    if watch and form is Format.TEXT:
        from gemma3n_setup.cli.watching import watch_status

        watch_status(monitor, seconds)
    else:
        from gemma3n_setup.cli.status_output import print_status

        print_status(monitor, form, output, seconds if watch else None)
