"""Draws bench's routes against each other, as bars."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.table import Table

from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.terminal import plain
from gemma3n_setup.inference.speed.measuring import figure
from gemma3n_setup.inference.speed.routes import ROUTE_NAMES, Measured, Route
from gemma3n_setup.inference.speed.token_energy import PhaseEnergy

LONGEST_BAR = 36
# The most that a route's name and its figures take beside a bar.
BESIDE_THE_BAR = 48
# From one eighth of a cell to a whole one.
EIGHTHS = "▏▎▍▌▋▊▉█"
COLOURS: dict[Route, str] = {"cpu": "blue", "igpu": "green", "npu+igpu": "cyan", "npu": "magenta"}
# A figure, and the words that follow it.
Row = tuple[float, str]


def draw_comparison(results: Sequence[Measured]) -> Iterator[RenderableType]:
    """Yield a chart for each phase's speed, if there is a rival, and one for its energy."""
    models = {one.device: "(another model)" if one.other_model else "" for one in results}
    speeds = {
        "Prefill": {one.device: one.prefill_tokens_per_second for one in results},
        "Decode": {one.device: one.decode_tokens_per_second for one in results},
    }
    energies = {
        "Prefill": {one.device: one.prefill_energy for one in results},
        "Decode": {one.device: one.decode_energy for one in results},
    }
    for phase, by_route in speeds.items():
        rows = {route: (speed.median, models[route]) for route, speed in by_route.items() if speed}
        if len(rows) > 1:
            yield from _chart(f"{phase}, tokens a second", "longer is better", rows)
    for phase, used in energies.items():
        if rows := {route: _energy_row(energy) for route, energy in used.items() if energy}:
            yield from _chart(f"{phase}, joules a token", "shorter is better", rows)


def _energy_row(energy: PhaseEnergy) -> Row:
    joules = energy.joules_per_token
    words = f"({figure(joules.least)}-{figure(joules.most)}) at {figure(energy.watts.median)} W"
    return joules.median, words if energy.is_settled else f"{words}, rough"


def _chart(title: str, sense: str, rows: Mapping[Route, Row]) -> Iterator[RenderableType]:
    yield plain(f"\n{title}", "bold") + plain(f" ({sense})", "dim")
    cells = max(8, min(LONGEST_BAR, terminal.out.width - BESIDE_THE_BAR))
    grid, largest = Table.grid(padding=(0, 1)), max(value for value, _ in rows.values())
    grid.add_column(min_width=max(map(len, ROUTE_NAMES.values())))
    grid.add_column(width=cells)
    grid.add_column(overflow="fold")
    for route, (value, words) in rows.items():
        bar = plain(_bar(value / largest * cells), COLOURS[route])
        grid.add_row(ROUTE_NAMES[route], bar, plain(figure(value)) + plain(f" {words}", "dim"))
    yield grid


def _bar(cells: float) -> str:
    if terminal.out.options.ascii_only:
        return "#" * max(1, round(cells))
    whole, eighths = divmod(max(1, round(cells * 8)), 8)
    return EIGHTHS[-1] * whole + (EIGHTHS[eighths - 1] if eighths else "")
