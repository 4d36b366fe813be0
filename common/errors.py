"""Errors that reach the user as one message and an exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from gemma3n_setup.common.text import printable

# What json, msgspec and tomllib raise on bad bytes. Deep nesting exhausts the stack in each.
UNPARSABLE = (ValueError, RecursionError)


class Exit(IntEnum):
    GOOD = 0
    FAILED = 1
    BAD_INPUT = 2
    WAITING = 3
    INTERRUPTED = 130


class Failure(Exception):
    status = Exit.FAILED


class BadInput(Failure):
    status = Exit.BAD_INPUT


@contextmanager
def plain_errors() -> Iterator[None]:
    """For entry points: what can fairly go wrong ends in a message, not a traceback."""
    try:
        yield
    except (Failure, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.status if isinstance(error, Failure) else Exit.FAILED)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
