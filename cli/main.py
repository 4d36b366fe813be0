"""The command line."""

import signal
import sys
from typing import Annotated

import typer

from gemma3n_setup import __version__
from gemma3n_setup.cli import doctor, internal, plan, setup, smoke
from gemma3n_setup.common.errors import plain_errors

app = typer.Typer(
    help="From a fresh Ryzen AI Linux machine to a verified Gemma 3n token on its NPU and iGPU.",
    epilog="Exit status: 0 good, 1 not ready or failed, 2 bad input, 3 waiting for a person.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (setup.setup, plan.plan, doctor.doctor, smoke.smoke):
    app.command()(command)
app.add_typer(internal.app, name="internal", hidden=True)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gemma3n-setup {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # As an exception, so that children are stopped and temporary files removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with plain_errors():
        app(prog_name="gemma3n-setup")
