"""Runs the live view of `status --watch`."""

import os
import select
import sys
import termios
import time
import tty
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.control import Control

from gemma3n_setup.checks.status.monitor import Monitor
from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.render.status_graphs import LONGEST_HISTORY, Point, draw_watch, point_of
from gemma3n_setup.common.errors import BadInput


def watch_status(monitor: Monitor, seconds: int) -> None:
    """Redraw the status on a screen of its own, until the user presses q."""
    if not sys.stdout.isatty() or terminal.out.is_dumb_terminal:
        raise BadInput("--watch needs a terminal. To record, add --json for a line each time.")
    # The usual console trims each line, which would leave parts of the last frame showing.
    console = Console(markup=False, highlight=False, emoji=False)
    history: deque[Point] = deque(maxlen=LONGEST_HISTORY)
    with _keyboard() as wants_to_quit, console.screen() as screen:
        while True:
            status = monitor.status()
            history.append(point_of(status))
            with console:  # one write for each frame, so that it does not flicker
                console.control(Control.home())
                screen.update(draw_watch(status, list(history), seconds, console.options))
            if wants_to_quit(seconds):
                return


@contextmanager
def _keyboard() -> Iterator[Callable[[float], bool]]:
    """Yield a function that waits so many seconds, and ends early with True if q is pressed."""
    watched = [sys.stdin.fileno()] if terminal.is_interactive() else []

    def wants_to_quit(seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while select.select(watched, [], [], max(0, deadline - time.monotonic()))[0]:
            keys = os.read(watched[0], 64)
            if not keys or b"q" in keys.lower():
                return True
        return False

    usual = {keyboard: termios.tcgetattr(keyboard) for keyboard in watched}
    try:
        for keyboard in watched:
            tty.setcbreak(keyboard)
        yield wants_to_quit
    finally:
        for keyboard, settings in usual.items():
            with suppress(termios.error):  # the terminal has gone
                termios.tcsetattr(keyboard, termios.TCSADRAIN, settings)
