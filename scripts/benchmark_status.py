"""Measures the processor time of `status` and of `status --watch`, beside 1,000 real processes.

usage: scripts/run benchmark_status [SECONDS OF WATCHING]

One `status` is compared with benchmark_doctor's imports. Without an NPU and an iGPU it would read
no process, so the devices come from tests/busy_machine.py. /proc is this machine's, except that
twelve of the processes are shown as holding a device.
"""

import fcntl
import os
import pty
import resource
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gemma3n_setup.common.activity import processes
from scripts.benchmark_doctor import BASELINE, PYTHON
from tests.busy_machine import GPU_NODE, NPU_NODE, BusyMachine, amdgpu_fdinfo, amdxdna_fdinfo

PROCESSES, DESCRIPTORS, HOLDERS, RUNS = 1000, 16, 12, 15
FIRST_HOLDER = 5_000_000  # beyond any real pid
WARM_UP_SECONDS = 3
# tests.busy_machine is imported only for its driver, whose cost is counted against the tool.
START = (
    "import pathlib, sys; from tests.busy_machine import BusyMachine;"
    "BusyMachine(pathlib.Path(sys.argv.pop(1))).install();"
    "from gemma3n_setup.cli.main import main; main()"
)


@contextmanager
def crowded_machine() -> Iterator[BusyMachine]:
    with ExitStack() as stack:
        machine = BusyMachine(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        files = [os.open(os.devnull, os.O_RDONLY) for _ in range(DESCRIPTORS - 3)]
        for _ in range(PROCESSES):
            child = stack.enter_context(subprocess.Popen(["sleep", "3600"], pass_fds=files))
            stack.callback(child.kill)
            (machine.proc / str(child.pid)).symlink_to(processes.PROC / str(child.pid))
        for pid in range(FIRST_HOLDER, FIRST_HOLDER + HOLDERS):
            machine.start(pid)
            machine.hold(pid, GPU_NODE, amdgpu_fdinfo(pid, 10**9))
        machine.hold(FIRST_HOLDER, NPU_NODE, amdxdna_fdinfo(1), descriptor=6)
        machine.set_driver(*((FIRST_HOLDER, number, 500) for number in range(10)))
        machine.set_metrics(20, (46, "8H", *[90] * 8))  # busy, so it is asked every second
        log = [(number, f"request {number} done") for number in range(300)]
        os.environ["PATH"] = f"{machine.install_service('active', *log)}:{os.environ['PATH']}"
        yield machine


def cost(command: list[str]) -> tuple[float, float]:
    """Return the processor time of a command and its children, and the time that passed."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=600)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), time.perf_counter() - started


def compare(commands: dict[str, list[str]]) -> None:
    rounds = [[cost(command) for command in commands.values()] for _ in range(RUNS + 1)][1:]
    for index, name in enumerate(commands):
        said = []
        for kind, title in enumerate(("processor", "elapsed")):
            median = statistics.median(costs[index][kind] for costs in rounds)
            ratio = statistics.median(costs[index][kind] / costs[0][kind] for costs in rounds)
            said.append(f"{title} {median:.3f} s, ratio {ratio:.2f}")
        print(f"{name}: {'; '.join(said)}")


def share_of_a_core(command: list[str], seconds: float) -> float:
    """Return what a command and its children use at a terminal, once it has started."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **streams) as child:

        def used_after(wait: float) -> float:
            deadline = time.monotonic() + wait
            while select.select([ours], [], [], max(0, deadline - time.monotonic()))[0]:
                os.read(ours, 1 << 16)
            ticks = processes.read(child.pid, "stat").rpartition(")")[2].split()[11:15]
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

        select.select([ours], [], [], 600)
        before = used_after(WARM_UP_SECONDS)
        share = (used_after(seconds) - before) / seconds
        os.write(ours, b"q")
        if child.wait(60):
            sys.exit("status --watch failed.")
    return share


def main(seconds: float) -> None:
    with crowded_machine() as machine:
        status = [*PYTHON, "-c", START, str(machine.root), "status"]
        compare({"imports": BASELINE, "status": status})
        print(f"status --watch: {share_of_a_core([*status, '--watch'], seconds):.2%} of a core")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 60)
