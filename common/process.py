"""Runs a command with a deadline, and says in one line why it failed."""

import os
import pwd
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gemma3n_setup.common.text import last_line
from gemma3n_setup.module_utils.children import (
    POLL_SECONDS,
    SYSTEM_PATH,
    run_to_end,
    start,
    stop,
    tethered,
)

__all__ = [
    "KILLED",
    "SYSTEM_PATH",
    "Finished",
    "first_to_fail",
    "run",
    "start",
    "stop",
    "tethered",
    "written_to",
]

OUTPUT_LIMIT = 4 << 20
KILLED = "it was killed, perhaps for lack of memory"


@dataclass(frozen=True)
class Finished:
    """Holds how a command ended, and the last part of what it printed."""

    status: int | None  # None: stopped at the deadline
    stdout: str
    stderr: str

    def complaint(self) -> str:
        """Return one line that says why the command failed."""
        if self.status is None:
            return "it did not finish in time"
        if self.status == -signal.SIGKILL:
            return KILLED
        return last_line(self.stderr) or last_line(self.stdout) or f"exit status {self.status}"


def written_to(file: IO[bytes]) -> str:
    """Return the end of what a child has written to a file, without moving their shared offset."""
    size = os.fstat(file.fileno()).st_size
    tail = os.pread(file.fileno(), min(size, OUTPUT_LIMIT), max(0, size - OUTPUT_LIMIT))
    return tail.decode(errors="replace")


def run(
    command: Sequence[str | Path],
    seconds: float,
    *,
    env: Mapping[str, str] | None = None,
    user: pwd.struct_passwd | None = None,
    cwd: str | Path = "/",
    stdin: bytes = b"",
    is_tethered: bool = False,
) -> Finished:
    """Run a command to its end or its deadline. Raise OSError if it cannot start.

    As `user`, it has that user's own group and no other. If it `is_tethered`, not even our
    SIGKILL leaves it running.
    """
    options: dict[str, Any] = {"env": env, "cwd": cwd, "is_tethered": is_tethered}
    if user:
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    return Finished(*run_to_end(command, seconds, stdin=stdin, keep_bytes=OUTPUT_LIMIT, **options))


def first_to_fail(
    commands: Sequence[Sequence[str]], seconds: float, *, env: Mapping[str, str] | None = None
) -> Finished | None:
    """Run commands side by side, and return None if all succeed. A failure stops the others.

    All that the failed one printed is given as its error output.
    """
    deadline = time.monotonic() + seconds
    with ExitStack() as cleanup:
        running = {}
        for command in commands:
            # In memory, so that a full disk can still be reported.
            output = cleanup.enter_context(os.fdopen(os.memfd_create("output"), "rb"))
            child = start(command, env=env, stdout=output, stderr=output)
            cleanup.callback(stop, child, gently=True)
            running[child] = output
        while running:
            time.sleep(POLL_SECONDS)
            for child, output in list(running.items()):
                if (status := child.poll()) == 0:
                    del running[child]
                elif status is not None or time.monotonic() > deadline:
                    return Finished(status, "", written_to(output))
    return None
