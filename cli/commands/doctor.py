"""Defines the `doctor` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gemma3n_setup.cli import options
from gemma3n_setup.cli.doctor_flags import Flags, Format
from gemma3n_setup.cli.head_start import HeadStart
from gemma3n_setup.cli.paths import file_to_write
from gemma3n_setup.common import users
from gemma3n_setup.profiles.unattended import user_of_unattended_run


class Requirement(StrEnum):
    READY = "ready"


def doctor(
    quick: Annotated[
        bool, typer.Option("--quick", help="Skip the smoke inference and the second opinions.")
    ] = False,
    goal_name: options.GoalName = None,
    symptom: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The error that you saw. What explains it comes first."),
    ] = None,
    replay: options.Replay = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="SNAPSHOT", help="Show what differs from it, on any machine."),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", parser=file_to_write, help="Write a redacted snapshot for a bug report."
        ),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="markdown is redacted, for a GitHub issue.")
    ] = None,
    output: options.OutputFile = None,
    require: Annotated[
        Requirement | None, typer.Option(help="Exit 1 unless inference is proven.")
    ] = None,
    fix: Annotated[
        bool, typer.Option("--fix", help="Mend what setup can, as root, after a preview.")
    ] = False,
    yes: options.Yes = False,
    reboot: options.WhenToReboot = None,
    profile: options.ProfileName = None,
    user: options.UserName = None,
    llama_server: options.LlamaServer = None,
    npu_kernel: options.NpuKernel = None,
    model: options.SmokeModel = None,
    as_json: options.AsJson = False,
) -> None:
    """Find what stops Gemma 3n, or another goal. Only --fix needs root or changes anything."""
    flags = Flags(
        quick=quick,
        goal=goal_name,
        symptom=symptom,
        replay=replay,
        since=since,
        save=save,
        form=options.chosen_format(Format, form, as_json, output),
        output=output,
        must_be_ready=require is not None,
        fix=fix,
        yes=yes,
        reboot=reboot,
        profile=profile,
        user=user,
        llama_server=llama_server,
        npu_kernel=npu_kernel,
        model=model,
    )
    flags.check()
    error_seen = None
    if symptom is not None:
        from gemma3n_setup.cli.pasting import pasted_text

        error_seen = pasted_text(symptom)
    examination = None
    if replay is None:
        examination = HeadStart(users.subject(user or user_of_unattended_run()))

    # Only now, since importing the rules takes about as long as the probes do.
    from gemma3n_setup.cli.doctoring import carry_out

    raise typer.Exit(carry_out(flags, error_seen, examination))
