"""Starts, waits for and stops child processes, for the collection and the package alike."""

import atexit
import contextlib
import os
import select
import selectors
import signal
import subprocess
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
POLL_SECONDS = 0.05
# The most that a pipe can hold, unless root has raised Linux's limit.
PIPE_BYTES = 1 << 20
_started: "weakref.WeakSet[subprocess.Popen[bytes]]" = weakref.WeakSet()


def start(command: Sequence[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a child in a session of its own, with any options of `subprocess.Popen`.

    There Ctrl-C does not reach it, and `stop` reaches its children too.
    """
    defaults: dict[str, Any] = {"stdin": subprocess.DEVNULL, "cwd": "/"}
    child = subprocess.Popen(command, start_new_session=True, **(defaults | options))
    _started.add(child)
    return child


def stop(child: "subprocess.Popen[bytes]", gently: bool = False) -> None:
    """Kill a child and its process group. With `gently`, first give it time to tidy up.

    The waits are short, since a process that is stuck in a driver never dies.
    """
    signals = [(signal.SIGTERM, 5), (signal.SIGKILL, 2)] if gently else [(signal.SIGKILL, 2)]
    for number, seconds in signals:
        if child.poll() is None:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(child.pid, number)
                child.wait(seconds)


@contextlib.contextmanager
def tethered(child: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Kill a child of `start` and its group if this process dies in the block, even by SIGKILL.

    A watcher waits on a pipe that only our death closes. Linux's parent-death signal would not
    reach a program that a wrapper script has started. A SIGKILL in the moment before the watcher
    has started does leave the child running.
    """
    watching = ["/bin/sh", "-c", 'read -r _; kill -KILL "-$0"', str(child.pid)]
    quiet = subprocess.DEVNULL
    with start(watching, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as watcher:
        try:
            yield
        finally:
            stop(child)  # first, so that it is never without its watcher
            stop(watcher)


@atexit.register
def _stop_remaining_children() -> None:
    """Stop the children that a background thread was still waiting for."""
    for child in list(_started):
        stop(child)


def run_to_end(
    command: Sequence[str | Path],
    seconds: float,
    *,
    stdin: bytes = b"",
    keep_bytes: int | None = None,
    interruptible: bool = True,
    is_tethered: bool = False,
    **options: Any,
) -> tuple[int | None, str, str]:
    """Run a command, and return its exit status, its output and its error output.

    The status is None if it was stopped at the deadline. Of each output, the last `keep_bytes`
    are kept. Unless it is `interruptible`, Ctrl-C takes effect only once the command has ended.
    """
    pipe, deadline = subprocess.PIPE, time.monotonic() + seconds
    given = pipe if stdin else subprocess.DEVNULL
    child = start(command, stdin=given, stdout=pipe, stderr=pipe, **options)
    tether = tethered(child) if is_tethered else contextlib.nullcontext()
    with tether, contextlib.closing(_Pipes(child, stdin, keep_bytes)) as pipes:
        try:
            status = _wait(child, pipes, deadline)
        except KeyboardInterrupt:
            while not interruptible and child.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(KeyboardInterrupt):
                    _wait(child, pipes, deadline)
            raise
        finally:
            stop(child, gently=True)
        pipes.exchange(0)
        stdout, stderr = (output.decode(errors="replace") for output in pipes.outputs)
    return status, stdout, stderr


def _wait(child: "subprocess.Popen[bytes]", pipes: "_Pipes", deadline: float) -> int | None:
    """Wait for the child, and not for its pipes, which a daemon that it started may keep open."""
    while pipes.are_open() and child.poll() is None and time.monotonic() < deadline:
        pipes.exchange(POLL_SECONDS)
    try:
        return child.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return None


class _Pipes:
    """Feeds a child's input and gathers its outputs, in memory, so that a full disk loses none."""

    def __init__(
        self, child: "subprocess.Popen[bytes]", stdin: bytes, keep_bytes: int | None
    ) -> None:
        self.outputs = (bytearray(), bytearray())
        self._unsent, self._keep_bytes = memoryview(stdin), keep_bytes
        self._selector = selectors.PollSelector()
        streams = (child.stdin, child.stdout, child.stderr)
        self._streams = {stream.fileno(): stream for stream in streams if stream}
        for stream, output in zip(streams, (None, *self.outputs), strict=True):
            if stream:
                event = selectors.EVENT_WRITE if output is None else selectors.EVENT_READ
                self._selector.register(stream.fileno(), event, output)

    def are_open(self) -> bool:
        return bool(self._streams)

    def exchange(self, seconds: float) -> None:
        """Read from or write to each pipe that becomes ready within this time."""
        for key, _ in self._selector.select(seconds):
            has_more = self._send(key.fd) if key.data is None else self._receive(key.fd, key.data)
            if not has_more:
                self._selector.unregister(key.fd)
                self._streams.pop(key.fd).close()

    def _send(self, descriptor: int) -> bool:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[: select.PIPE_BUF]) :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _receive(self, descriptor: int, output: bytearray) -> bool:
        output += (received := os.read(descriptor, PIPE_BYTES))
        if self._keep_bytes:
            del output[: -self._keep_bytes]
        return bool(received)

    def close(self) -> None:
        for stream in self._streams.values():
            stream.close()
