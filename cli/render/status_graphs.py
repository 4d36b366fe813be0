"""Draws one frame of `status --watch`, with a graph of the recent past under each figure."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rich.console import ConsoleOptions, OverflowMethod
from rich.text import Text

from gemma3n_setup.checks.status.report import Status
from gemma3n_setup.cli.render import status as parts

LONGEST_HISTORY = 120
BARS, ASCII_BARS = " ▁▂▃▄▅▆▇█", " _.-:=+*#"
SCALE_WIDTH = 14
# With fewer lines than this, each graph has one and not two.
ROOMY_HEIGHT = 24


class Point(NamedTuple):
    npu_percent: float | None
    npu_jobs: float | None
    igpu_percent: float | None
    watts: float | None


def point_of(status: Status) -> Point:
    rates = [one.completions_per_second or 0 for one in status.processes]
    return Point(
        status.npu.load_percent if status.npu and not status.npu.is_asleep else None,
        sum(rates) if status.npu else None,
        status.igpu.load_percent if status.igpu else None,
        status.power.socket_watts if status.power else None,
    )


def draw_watch(
    status: Status, history: Sequence[Point], seconds: int, screen: ConsoleOptions
) -> Text:
    """Return a frame that fits the screen. The least busy processes give way first."""
    width, height = screen.size
    columns = max(1, min(LONGEST_HISTORY, width - parts.LABEL_WIDTH - SCALE_WIDTH))
    npu_percent, npu_jobs, igpu_percent, watts = zip(*history[-columns:], strict=True)
    # XDNA 1 has no load sensor, so its graph is of the commands that it completes.
    has_sensor = any(value is not None for value in npu_percent)
    npu = [value or 0 for value in npu_percent] if has_sensor else npu_jobs
    graphs = (
        (npu, "%" if has_sensor else " jobs/s", "magenta"),
        (igpu_percent, "%", "cyan"),
        (watts, " W", "yellow"),
    )
    rows, bars = 2 if height >= ROOMY_HEIGHT else 1, ASCII_BARS if screen.ascii_only else BARS

    lines = [*parts.summary_lines(status), Text()]
    for figure, (values, unit, colour) in zip(parts.device_lines(status), graphs, strict=True):
        lines.append(figure)
        if any(value is not None for value in values):
            top = 100 if unit == "%" else _round_top(max(value or 0 for value in values))
            for row, drawn in enumerate(graph(values, top, rows, bars)):
                scale = "" if row else f" 0-{top}{unit}"
                lines.append(parts.labelled("", (drawn.rjust(columns), colour), (scale, "dim")))
    span = f"The graphs span {columns * seconds} s. Press q to quit."
    ending = [Text(), *parts.note_lines(status), Text.styled(span, "dim")]
    table, room = parts.process_lines(status), max(2, height - len(lines) - len(ending) - 1)
    if len(table) > room:
        table[room - 1 :] = [Text.styled(f"and {len(table) - room + 1} more", "dim")]
    overflow: OverflowMethod = "crop" if screen.ascii_only else "ellipsis"
    return Text("\n", no_wrap=True, overflow=overflow).join([*lines, Text(), *table, *ending])


def _round_top(largest: float) -> int:
    """Round up to 10, 20, 50, 100 and so on, so that a graph's scale seldom moves."""
    decade = 10 ** int(math.log10(max(10, largest)))
    return next(int(step * decade) for step in (1, 2, 5, 10) if step * decade >= largest)


def graph(values: Sequence[float | None], top: float, rows: int, bars: str = BARS) -> list[str]:
    """Return a bar chart's rows, from the top. A zero has the lowest bar, and a gap has none."""
    steps = len(bars) - 1
    heights = [
        0 if value is None else max(1, round(value / top * steps * rows)) for value in values
    ]
    return [
        "".join(bars[min(steps, max(0, height - row * steps))] for height in heights)
        for row in reversed(range(rows))
    ]
