"""Records whether a stage's work ran on its device, and fails one that visibly did not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gemma3n_setup.common.activity import processes
from gemma3n_setup.common.activity.witness import Pids, Witness
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.smoke.report import DEVICE_NAMES, RanThere, Stage

LLAMA_CPP_CODE = re.compile(r"/(llama-server|libggml[^/\n]*)$", re.MULTILINE)


class NotOnDevice(Failure):
    """Says that a process answered while its own counters on the device stood still."""


@contextmanager
def witnessed(stage: Stage, pids: Pids, address: str) -> Iterator[None]:
    """Grade the block's work by these processes' counters. A stage on the CPU gets no grade."""
    if stage.device == "cpu":
        yield
        return
    witness = Witness(stage.device, pids, address)
    yield
    said = witness.testimony()
    stage.ran_there = RanThere(said.grade, said.detail)
    if said.grade == "not-used":
        raise NotOnDevice(f"it answered without the {DEVICE_NAMES[stage.device]}: {said.detail}")


def llama_cpp_under(pid: int) -> set[int]:
    """Return the processes that run llama.cpp, among one that we started and its descendants.

    A wrapper may have a container's daemon start the server. It then has none, and is not judged.
    """
    family = processes.family_of(pid)
    return {one for one in family if LLAMA_CPP_CODE.search(processes.read(one, "maps"))}
