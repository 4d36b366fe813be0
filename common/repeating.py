"""Calls a function again and again, beside other work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def repeating(
    function: Callable[[], None], every: float, longest_wait: float | None = None
) -> Iterator[None]:
    """Call it from another thread, `every` so many seconds, for the length of the block.

    The block's end waits for a call that is under way, but no longer than `longest_wait`.
    """
    is_over = threading.Event()

    def repeat() -> None:
        while not is_over.wait(every):
            function()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join(longest_wait)
