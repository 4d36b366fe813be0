"""Runs a playbook of the collection as a child, and passes on its events as they happen."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec

from gemma3n_setup.common import process
from gemma3n_setup.provision.planner.plan import Plan

CONFIG = Path(__file__).with_name("ansible.cfg")


class Event(msgspec.Struct):
    """One line from the collection's `events` callback."""

    kind: Literal["task", "changed", "failed", "plan"]
    task: str = ""
    message: str = ""
    plan: Plan | None = None


def run_playbook(
    arguments: Sequence[str],
    variables: Mapping[str, Any],
    log: Path,
    listen: Callable[[Event], None],
) -> int:
    """Return Ansible's exit status. Each task has a deadline, set in ansible.cfg."""
    events_out, events_in = os.pipe()
    with (
        tempfile.TemporaryDirectory(prefix="gemma3n-ansible-") as work,
        open(events_out, "rb") as events,  # noqa: PTH123
        open(log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as output,
        _deferred_interrupt() as interrupts,
    ):
        # !unsafe keeps Ansible from treating any value as a template.
        lines = (
            f"{name}: !unsafe {msgspec.json.encode(value).decode()}"
            for name, value in variables.items()
        )
        Path(work, "variables.yml").write_text("\n".join(lines))
        environment = {
            **os.environ,
            "ANSIBLE_CONFIG": str(CONFIG),
            "ANSIBLE_HOME": work,
            "ANSIBLE_REMOTE_TEMP": f"{work}/remote",
            "GEMMA3N_EVENTS_FD": str(events_in),
        }
        command = [
            sys.executable,
            "-I",
            "-m",
            "ansible",
            "playbook",
            f"--extra-vars=@{work}/variables.yml",
        ]
        child = process.start(
            [*command, *arguments],
            env=environment,
            pass_fds=[events_in],
            stdout=output,
            stderr=output,
        )
        os.close(events_in)
        try:
            for line in events:
                event = msgspec.json.decode(line, type=Event)
                if interrupts and event.kind == "task":
                    raise KeyboardInterrupt
                listen(event)
            return child.wait(60)
        finally:
            process.stop(child)


@contextmanager
def _deferred_interrupt() -> Iterator[list[int]]:
    """Killing dpkg half way can leave a machine unbootable, so a task that has begun may end."""
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        received.append(number)
        if number != signal.SIGHUP:
            os.write(2, b"\nStopping once the current task has finished.\n")

    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = {number: signal.signal(number, note) for number in stops}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
