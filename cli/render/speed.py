"""Draws the reports of bench and tune."""

import statistics

from rich.console import Group, RenderableType

from gemma3n_setup.cli.render.comparison import draw_comparison
from gemma3n_setup.cli.terminal import plain, table_of, unwrapped
from gemma3n_setup.inference.speed.bench import BenchReport
from gemma3n_setup.inference.speed.goals import TYPICAL_REPLY
from gemma3n_setup.inference.speed.measurements import Conditions
from gemma3n_setup.inference.speed.measuring import Spread, figure
from gemma3n_setup.inference.speed.routes import ROUTE_NAMES
from gemma3n_setup.inference.speed.tuning import TuneReport, describe
from gemma3n_setup.profiles.models import Published
from gemma3n_setup.profiles.sizes import format_size


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return ""
    return f"{figure(spread.median)}\n({figure(spread.least)}-{figure(spread.most)})"


def draw_bench(report: BenchReport, origin: str, is_measured: bool) -> RenderableType:
    table = table_of(
        "", "Prompt", "First token, s", "Prefill, t/s", "Decode, t/s", "Of bound", "Memory"
    )
    remarks, bound = [], report.decode_bound_tokens_per_second
    for one in report.results:
        name, decode = ROUTE_NAMES[one.device], one.decode_tokens_per_second
        if decode is None:
            style = "bold red" if one.status == "failed" else "yellow"
            remarks.append(
                plain(f"{name} {one.status.replace('-', ' ')}: {one.detail.rstrip('.')}.", style)
            )
            continue
        if one.ran_there:
            where = f"Ran there: {one.ran_there} ({one.counters})."
            remarks.append(plain(f"{name}: {one.detail}. {where}", "dim"))
        spreads = map(_spread, (one.first_token_seconds, one.prefill_tokens_per_second, decode))
        share = "" if one.other_model else f"{decode.median / bound:.0%}"
        memory = format_size(one.memory_bytes) if one.memory_bytes else ""
        table.add_row(name, str(one.prompt_tokens), *spreads, share, memory)
    source = "as the CPU reads it; an iGPU may get more" if is_measured else "as given"
    return Group(
        plain(f"{report.model} in llama.cpp {report.build}, {origin}", "bold"),
        plain(f"The build's CPU features: {' '.join(report.cpu_features) or 'unknown'}"),
        plain(f"The median and range of {report.workload.repeats} runs, in turns:\n"),
        table,
        *remarks,
        *draw_comparison(report.results),
        plain(f"\n{_describe_power(report.conditions)}"),
        plain(
            f"Memory bandwidth bounds decoding at {figure(bound)} tokens a second"
            f" ({report.bandwidth_bytes_per_second / 1e9:.0f} GB/s, {source})."
        ),
        *([_draw_published(report.published)] if report.architecture == "gemma3n" else []),
        *(plain(note) for note in report.notes),
        *(plain(warning, "yellow") for warning in report.warnings),
    )


def _describe_power(conditions: Conditions) -> str:
    source = "battery" if conditions.is_on_battery else "mains"
    profile = f", in the profile {conditions.power_profile}" if conditions.power_profile else ""
    sentences = [f"Measured on {source}{profile}."]
    if conditions.sensor:
        sentences.append(f"Joules are the whole socket's, by {conditions.sensor}.")
    if conditions.idle_watts:
        sentences.append(f"They include its idle {figure(conditions.idle_watts)} W.")
    return " ".join(sentences)


def _draw_published(published: Published) -> RenderableType:
    decoding, first = published.decode_tokens_per_second, published.first_token_seconds
    return plain(
        f"Others have published {decoding[0]:g}-{decoding[1]:g} tokens a second, and"
        f" {first[0]:g}-{first[1]:g} s to the first token, for Gemma 3n on Phoenix-class"
        " machines. Those are not our figures."
    )


def draw_tuning(report: TuneReport) -> RenderableType:
    cost = "Request, J" if report.goal == "energy" else "Request, s"
    table = table_of("Candidate", "Result", "Prefill, t/s", "Decode, t/s", cost)
    remarks = []
    for trial in report.trials:
        name, is_right = describe(trial.candidate, report.default), trial.outcome == "right"
        request = statistics.median(trial.costs) if is_right else None
        figures = (trial.prefill_tokens_per_second, trial.decode_tokens_per_second, request)
        outcome = plain(trial.outcome, "green" if is_right else "red")
        table.add_row(plain(name), outcome, *map(figure, figures))
        if not is_right or trial.ran_on_npu:
            remarks.append(plain(f"{name}: {trial.detail}", "dim"))
    kept = f"Kept {describe(report.winner, report.default)}" if report.winner else "Kept nothing"
    untried = f" A longer --budget would try {report.untried} more." if report.untried else ""
    stored = [unwrapped(f"serve and bench will use {report.stored}", "")] if report.stored else []
    if stored and report.goal == "energy":
        stored.append(plain("On mains, a tuning for speed comes first, if there is one.", "dim"))
    scored = f"A request is {report.request_prompt_tokens} tokens in and {TYPICAL_REPLY} out."
    sensor = f" Joules are the whole socket's, by {report.sensor}." if report.sensor else ""
    return Group(
        table,
        *remarks,
        plain(f"\nThe goal is {report.goal}. {scored}{sensor}", "dim"),
        plain(f"{kept}: {report.reason}.{untried}", "bold"),
        plain(report.npu),
        *(plain(warning, "yellow") for warning in report.warnings),
        *stored,
    )
