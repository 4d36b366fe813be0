"""Runs a playbook of the collection as a child, and passes on its events as they happen."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec

from gemma3n_setup.common import process
from gemma3n_setup.common.itself import PACKAGES
from gemma3n_setup.provision.ansible.stopping import STOP_FILE
from gemma3n_setup.provision.bootstrap.lock import HELD
from gemma3n_setup.provision.planner.plan import Plan

CONFIG = Path(__file__).with_name("ansible.cfg")
# Our folder is appended, so that no file in a clone can shadow a library. Ansible looks beside
# sys.argv[0] for `ansible`, the program that hands a password to ssh.
START = (
    "import runpy, sys; sys.path.append(sys.argv.pop(1)); sys.argv[0] = sys.executable;"
    " runpy.run_module('ansible', run_name='__main__')"
)


class Event(msgspec.Struct):
    """Holds one line from the collection's `events` callback."""

    kind: Literal[
        "task", "changed", "failed", "unreachable", "plan", "undo", "hosts", "note", "step"
    ]
    host: str = ""
    task: str = ""
    message: str = ""
    plan: Plan | None = None
    snapshot: str | None = None
    has_work: bool | None = None
    undo: dict[str, Any] = {}
    hosts: list[str] = []
    # With a plan: the steps of the round that begins, and its one step if that is optional.
    steps: list[str] = []
    optional_step: str = ""


@dataclass(frozen=True)
class Launch:
    # Environment variables. Without any, Ansible reads our ansible.cfg and nothing of the user's.
    settings: Mapping[str, str] | None = None
    folder: Path = Path("/")
    # Descriptors that Ansible shares, in case we are killed.
    locks: Sequence[int] = ()
    # The playbook changes nothing, so an interrupt need not wait for a task.
    may_kill: bool = False


def run_playbook(
    arguments: Sequence[str],
    variables: Mapping[str, Any],
    log: Path,
    listen: Callable[[Event], None],
    launch: Launch,
) -> int:
    """Return Ansible's exit status. Each task has a deadline.

    A run that changes anything is never killed: dpkg cut short can leave a machine unbootable.
    Asked to stop, it lets the task that has begun end, and starts no other.
    """
    with tempfile.TemporaryDirectory(prefix="gemma3n-ansible-") as folder:
        stop = Path(folder, "stop")
        with _stopping_on_signals(stop, launch.may_kill):
            child, events = _start(arguments, variables, log, stop, launch)
            with events:
                try:
                    for line in events:
                        listen(msgspec.json.decode(line, type=Event))
                    was_interrupted = stop.exists()
                finally:
                    stop.touch()
                    if launch.may_kill and sys.exception():
                        child.terminate()  # which Ansible passes on to its workers
                    events.read()
                    status = child.wait(60)
    if was_interrupted:
        raise KeyboardInterrupt
    return status


def _start(
    arguments: Sequence[str], variables: Mapping[str, Any], log: Path, stop: Path, launch: Launch
) -> tuple["subprocess.Popen[bytes]", BinaryIO]:
    work = stop.parent
    tagged = (f"{name}: {_as_yaml(value)}" for name, value in variables.items())
    (work / "variables.yml").write_text("\n".join(tagged) or "{}", encoding="utf-8")
    events_out, events_in = os.pipe()
    own = {"CONFIG": CONFIG, "HOME": work, "REMOTE_TEMP": work / "remote"}
    environment = {
        **os.environ,
        **(launch.settings or {f"ANSIBLE_{name}": str(value) for name, value in own.items()}),
        **({HELD: "1"} if launch.locks else {}),
        "GEMMA3N_EVENTS_FD": str(events_in),
        STOP_FILE: str(stop),
    }
    bytecode = [f"-Xpycache_prefix={sys.pycache_prefix}"] if sys.pycache_prefix else []
    playbook = [sys.executable, "-I", *bytecode, "-c", START, str(PACKAGES), "playbook"]
    command = [*playbook, f"--extra-vars=@{work}/variables.yml", *arguments]
    log.touch(0o600)
    with log.open("ab") as output:
        streams = {"stdout": output, "stderr": output, "pass_fds": [events_in, *launch.locks]}
        child = process.start(command, env=environment, cwd=launch.folder, **streams)
    os.close(events_in)
    return child, os.fdopen(events_out, "rb")


def _as_yaml(value: object) -> str:
    """Write a value as YAML, marked so that Ansible never treats its text as a template."""
    text = json.dumps(value, ensure_ascii=False)
    # Ansible would read a marked empty string as null.
    return f"!unsafe {text}" if value and isinstance(value, str | list | dict) else text


@contextmanager
def _stopping_on_signals(stop: Path, at_once: bool) -> Iterator[None]:
    def ask_to_stop(number: int, _frame: object) -> None:
        stop.touch()
        if at_once:
            raise KeyboardInterrupt
        if number != signal.SIGHUP:
            os.write(2, b"\nStopping once the current task has finished.\n")

    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = {number: signal.signal(number, ask_to_stop) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
