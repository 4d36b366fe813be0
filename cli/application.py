"""Lists the commands, and builds the parser for the one that was asked for."""

import importlib
from typing import Annotated

import typer

from gemma3n_setup import __version__
from gemma3n_setup.cli.examples import examples_for

# Each is a function, or a group of commands, in the module of the same name.
COMMANDS = {
    "doctor": "Name what stops Gemma 3n here, and the fix.",
    "setup": "Install the NPU and iGPU stack, and prove it.",
    "plan": "Show what setup would do, and why.",
    "undo": "Take back what setup changed.",
    "fleet": "Do those four over an Ansible inventory.",
    "kit": "Make or check a kit for machines with no network.",
    "status": "Show what runs on the NPU and the iGPU now.",
    "explain": "Find the likely causes of an error or a log.",
    "supported": "Say whether a processor has an NPU.",
    "smoke": "Run one checked inference.",
    "hardware-report": "Write a report that tells us how it went.",
    "chat": "Talk to a model, with pictures and sound.",
    "bench": "Measure speed and memory.",
    "tune": "Find the fastest settings that answer rightly.",
    "serve": "Serve an OpenAI-compatible API.",
    "model": "List, download, size, slice and quantise models.",
    "npu-kernel": "Compile the NPU test kernel, on any machine.",
}
EXIT_STATUSES = "Exit status: 0 good, 1 not ready or failed, 2 bad input, 3 waiting for a person."


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gemma3n-setup {__version__}", flush=True)
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def application(asked_for: str) -> typer.Typer:
    """Return the parser for one command, or for all of them if `asked_for` names none.

    Only that command is imported, since imports take most of the time of a quick run.
    """
    app = typer.Typer(
        help="From a fresh Ryzen AI machine to a verified Gemma 3n token on its NPU and iGPU.",
        epilog=f"{examples_for('')}\n\n{EXIT_STATUSES}",
        context_settings={"help_option_names": ["--help", "-h"]},
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # its boxes cut flags short in a narrow terminal
    )
    for name in [asked_for] if asked_for in COMMANDS else COMMANDS:
        python_name = name.replace("-", "_")
        command = getattr(
            importlib.import_module(f"{__package__}.commands.{python_name}"), python_name
        )
        summary, examples = COMMANDS[name], examples_for(name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=summary, epilog=examples)
        else:
            app.command(name, short_help=summary, epilog=examples)(command)
    if asked_for == "internal":
        from gemma3n_setup.cli.commands import internal

        app.add_typer(internal.app, name="internal")
    return app
