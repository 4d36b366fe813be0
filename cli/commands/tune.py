"""Defines the `tune` command."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gemma3n_setup.checks import smoke_run
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.running import accelerators_if_present, prepare, warn, warn_of_power_saving
from gemma3n_setup.common.errors import BadInput, Exit
from gemma3n_setup.inference.speed.goals import Goal

UNITS = {"h": 3600, "m": 60, "s": 1}
LONGEST_BUDGET = 24 * 3600


def tune(
    model: options.Model = None,
    budget: Annotated[str, Option(metavar="TIME", help="Such as 90s, 10m or 1h30m.")] = "15m",
    prompt_tokens: options.PromptTokens = 1100,
    decode_tokens: options.DecodeTokens = 24,
    repeats: options.Repeats = 3,
    others: Annotated[
        list[Path] | None,
        Option(
            "--try",
            metavar="PATH",
            help="Another llama-server, or a launcher such as Zest. Repeat it for more.",
        ),
    ] = None,
    goal: Annotated[
        Goal | None, Option(help="What to save. Default: speed on mains, and energy on battery.")
    ] = None,
    yes: options.Yes = False,
    profile: options.ProfileName = None,
    llama_server: options.LlamaServer = None,
    npu_kernel: options.NpuKernel = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the llama.cpp settings that answer rightly in the least time or energy, for serve."""
    from gemma3n_setup.cli.render.speed import draw_tuning
    from gemma3n_setup.inference.speed import tuning
    from gemma3n_setup.inference.speed.energy import find_meter
    from gemma3n_setup.inference.speed.measuring import workload_within

    seconds = parse_budget(budget)
    extra = [smoke_run.runnable_server(path) for path in others or ()]
    here, evidence = prepare("tune", model, profile, llama_server, yes)
    workload = workload_within(here.weights.context, prompt_tokens, decode_tokens, repeats)
    energy = tuning.meter_for(goal, here.is_on_battery, find_meter(here.igpu_address))
    default = here.untuned_settings()
    warnings = [] if energy else warn_of_power_saving(evidence)
    accelerators = accelerators_if_present(evidence, npu_kernel)
    named = [here.program, *extra]
    runtimes = tuning.runtimes_present(named, bool(here.profile.llama_server), here.profile)
    for warning in tuning.warnings_of_launchers(runtimes, prompt_tokens):
        warn(warning)
        warnings.append(warning)
    with terminal.metering("Tuning") as meter:
        tuner = tuning.Tuner(
            here.weights, workload, here.igpu_address, accelerators, *meter, energy
        )
        report = tuner.run(runtimes, default, seconds)
    report.warnings = warnings
    report.stored = tuning.store_winner(report, here.platform, here.weights)
    terminal.show(report, as_json, lambda: draw_tuning(report))
    raise typer.Exit(Exit.GOOD if report.winner else Exit.FAILED)


def parse_budget(text: str) -> float:
    """Return the seconds in a duration such as "1h 30m". A bare number is seconds."""
    part = r"([0-9]{1,6}(?:\.[0-9]+)?) ?(h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?|$) ?"
    words = text.strip().lower()
    if not re.fullmatch(f"({part}){{1,3}}", words):
        raise BadInput(f"--budget: {text!r} is not a time such as 90s, 10m or 1h30m.")
    seconds = sum(float(count) * UNITS[unit[:1] or "s"] for count, unit in re.findall(part, words))
    if not 1 <= seconds <= LONGEST_BUDGET:
        raise BadInput("--budget is from a second to 24 hours.")
    return seconds
