"""No signal to a command leaves a llama-server behind."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from gemma3n_setup.common.itself import own_command
from tests.lab.login import free_port

SIGNALS = (
    signal.SIGKILL,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGUSR1,
)
COMMANDS = {
    "serve": ("serve", "--cpu", "--port={port}"),
    "chat": ("chat", "--cpu", "Hello"),
    "smoke": ("smoke", "--cpu"),
    "tune": ("tune", "--prompt-tokens=16"),
}
# It starts the server as a child, and stays once that has ended, so nothing ends by itself.
WRAPPER = """#!/bin/sh
case $1 in --model) ;; *) exec {program} "$@" ;; esac
{program} "$@" &
echo $$ $! >{folder}/pids~ && mv {folder}/pids~ {folder}/pids
sleep 600
"""


def is_alive(pid):
    with suppress(OSError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def is_watched(pid):
    """Tell whether the watcher of `process.tethered` runs, which starts just after the server."""
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if (process / "cmdline").read_text(errors="replace").endswith(f'"-$0"\0{pid}\0'):
                return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("command", "number"),
    [
        pytest.param(
            command,
            number,
            marks=() if command == "serve" or number == signal.SIGKILL else pytest.mark.slow,
            id=f"{command}-{number.name}",
        )
        for command in COMMANDS
        for number in SIGNALS
    ],
)
def test_the_server_ends_with_the_command(
    home, one_thread_server, small_model, tmp_path, command, number
):
    wrapper, pids = tmp_path / "llama-server", tmp_path / "pids"
    wrapper.write_text(WRAPPER.format(program=one_thread_server, folder=tmp_path))
    wrapper.chmod(0o755)
    words = [word.format(port=free_port()) for word in COMMANDS[command]]
    words += [f"--model={small_model}", f"--llama-server={wrapper}"]
    started = ["env", "--default-signal", f"TMPDIR={tmp_path}", *own_command(), *words]
    with subprocess.Popen(started, stdin=subprocess.DEVNULL, start_new_session=True) as child:
        try:
            wait_until(lambda: pids.exists() or child.poll() is not None)
            left = [*map(int, pids.read_text().split())]
            wait_until(lambda: is_watched(left[0]))
            assert all(map(is_alive, left))
            os.killpg(child.pid, number)  # as a terminal sends it
            assert child.wait(60) != 0
            wait_until(lambda: not any(map(is_alive, left)))
        finally:
            child.kill()
