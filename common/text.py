"""Makes text from outside safe to print, and helps to word messages."""

import difflib
import re
import time
from collections.abc import Iterable

# Control codes drive a terminal, and the direction marks reorder what a reader sees.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Keep tabs and line feeds. Show every other control code as its escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()


def nearest(word: str, choices: Iterable[str]) -> str:
    folded = {choice.casefold(): choice for choice in choices}
    return folded[difflib.get_close_matches(word[:100].casefold(), folded, n=1, cutoff=0)[0]]


def counted(count: int, noun: str) -> str:
    """Return "1 test" or "2 tests", for a noun whose plural only adds an s."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def as_date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def as_age(seconds: float, in_seconds_too: bool = False) -> str:
    """Return a time in its largest whole unit, such as "3 hours"."""
    units = [("day", 86400), ("hour", 3600), ("minute", 60)]
    units += [("second", 1)] if in_seconds_too else []
    unit, size = next((one for one in units if seconds >= one[1]), units[-1])
    return counted(int(max(0, seconds) // size), unit)
