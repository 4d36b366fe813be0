"""Runs a playbook of the collection as a child, and passes on its events as they happen."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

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
    locks: Sequence[int] = (),
) -> int:
    """Return Ansible's exit status. Each task has a deadline, set in ansible.cfg.

    Ansible is never killed: dpkg cut short can leave a machine unbootable. Asked to stop, it lets
    the task that has begun end, and starts no other. It shares `locks`, in case we are killed.
    """
    with tempfile.TemporaryDirectory(prefix="gemma3n-ansible-") as folder:
        work = Path(folder)
        stop = work / "stop"
        with _signals_create(stop):
            child, events = _start(arguments, variables, log, stop, locks)
            with events:
                try:
                    for line in events:
                        listen(msgspec.json.decode(line, type=Event))
                    was_interrupted = stop.exists()
                finally:
                    stop.touch()
                    events.read()
                    status = child.wait(60)
    if was_interrupted:
        raise KeyboardInterrupt
    return status


def _start(
    arguments: Sequence[str],
    variables: Mapping[str, Any],
    log: Path,
    stop: Path,
    locks: Sequence[int],
) -> tuple["subprocess.Popen[bytes]", BinaryIO]:
    work = stop.parent
    # !unsafe keeps Ansible from treating any value as a template.
    tagged = (
        f"{name}: !unsafe {json.dumps(value, ensure_ascii=False)}"
        for name, value in variables.items()
    )
    (work / "variables.yml").write_text("\n".join(tagged), encoding="utf-8")
    events_out, events_in = os.pipe()
    environment = {
        **os.environ,
        "ANSIBLE_CONFIG": str(CONFIG),
        "ANSIBLE_HOME": str(work),
        "ANSIBLE_REMOTE_TEMP": str(work / "remote"),
        "GEMMA3N_EVENTS_FD": str(events_in),
        "GEMMA3N_STOP_FILE": str(stop),
    }
    playbook = [sys.executable, "-I", "-m", "ansible", "playbook"]
    command = [*playbook, f"--extra-vars=@{work}/variables.yml", *arguments]
    log.touch(0o600)
    with log.open("ab") as output:
        streams = {"stdout": output, "stderr": output, "pass_fds": [events_in, *locks]}
        child = process.start(command, env=environment, **streams)
    os.close(events_in)
    return child, os.fdopen(events_out, "rb")


@contextmanager
def _signals_create(stop: Path) -> Iterator[None]:
    def ask_to_stop(number: int, _frame: object) -> None:
        stop.touch()
        if number != signal.SIGHUP:
            os.write(2, b"\nStopping once the current task has finished.\n")

    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = {number: signal.signal(number, ask_to_stop) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
