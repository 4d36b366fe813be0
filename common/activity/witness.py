"""Grades "it ran there" from the counters that a device's driver keeps for each process."""

import os
import threading
import time
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeVar

from gemma3n_setup.common.activity import amdxdna, devices, fdinfo, processes

Grade = Literal["proven", "likely", "not-used", "unknown"]
Pids = Callable[[], Collection[int]]
Key = TypeVar("Key", bound=Hashable)

WAKING_POLL_SECONDS, LONGEST_WAIT_SECONDS = 0.01, 600
# A desktop alone moves the iGPU's load by a few points.
TELLING_RISE_PERCENT = 10


@dataclass(frozen=True)
class Testimony:
    __test__ = False  # pytest would take the name for a test's

    grade: Grade
    detail: str


CLOSED_TO_US = Testimony("unknown", "its counters are closed to this user")
USER_QUEUES = Testimony("unknown", "the driver does not time user-mode queues, which are on")


class Witness:
    """Compares some processes' own counters before and after a piece of work."""

    def __init__(self, device: Literal["npu", "igpu"], pids: Pids, address: str = "") -> None:
        """Take the first reading. `address` is a PCI address, or "" for any."""
        self._pids = pids
        found = (devices.find_npu if device == "npu" else devices.find_igpu)(address)
        kind = _NpuCounters if device == "npu" else _IgpuCounters
        self._counters = kind(found, pids()) if found else None

    def testimony(self) -> Testimony:
        """Take the second reading. Counters die with their process, so it must still live."""
        if self._counters is None:
            return Testimony("unknown", "no driver shows counters for the device")
        if living := [pid for pid in self._pids() if processes.is_alive(pid)]:
            return self._counters.compare(living)
        return Testimony("unknown", "its process cannot be found")


def _rise(before: Mapping[Key, int], after: Mapping[Key, int]) -> int:
    """Add up what each counter gained. One that fell has started again from zero."""
    return sum(
        now - before.get(key, 0) if now >= before.get(key, 0) else now for key, now in after.items()
    )


def _may_hold_npu(pids: Collection[int]) -> bool:
    return any(
        nodes is None or any(node.startswith(processes.NPU_NODES) for node in nodes.values())
        for nodes in map(processes.open_nodes, pids)
    )


class _NpuCounters:
    def __init__(self, npu: devices.Device, pids: Collection[int]) -> None:
        self.npu, self.is_over = npu, threading.Event()
        self.awake_ms = npu.number("power/runtime_active_time")
        # None where the processes may have earlier work to their name, which we could not count.
        self.before: dict[tuple[int, int], int] | None = {}
        self.was_asleep = False
        if not _may_hold_npu(pids):
            return
        try:
            self.before = self.completions()
        except amdxdna.Unreadable as error:
            self.before, self.was_asleep = None, isinstance(error, amdxdna.Asleep)
        if self.was_asleep:
            threading.Thread(target=self.read_once_awake, daemon=True).start()

    def completions(self) -> dict[tuple[int, int], int]:
        return {(one.pid, one.id): one.completions for one in amdxdna.read(self.npu).contexts}

    def read_once_awake(self) -> None:
        """Take the first reading as soon as the work itself has woken the NPU."""
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while not self.is_over.wait(WAKING_POLL_SECONDS) and time.monotonic() < deadline:
            if not self.npu.is_asleep():
                with suppress(amdxdna.Unreadable):
                    self.before = self.completions()
                return

    def compare(self, pids: Collection[int]) -> Testimony:
        self.is_over.set()
        if not _may_hold_npu(pids):
            return Testimony("not-used", "it does not hold the NPU open")
        before = self.before
        try:
            after = {key: count for key, count in self.completions().items() if key[0] in pids}
        except amdxdna.Unreadable as error:
            if isinstance(error, amdxdna.Asleep) and self.slept_throughout():
                return Testimony("not-used", "the NPU slept throughout")
            return Testimony("unknown", str(error))
        if not processes.sees_hosts_pids():
            return Testimony("unknown", "a container cannot tell whose the NPU's counters are")
        if before is not None and (rise := _rise(before, after)):
            return Testimony("proven", f"its NPU completions rose by {rise}")
        if self.was_asleep and any(after.values()):
            return Testimony("likely", "the NPU woke, and its contexts have completed work")
        if before is None and any(after.values()):
            return Testimony("unknown", "its NPU completions could not be read beforehand")
        # AMD's own driver lists another user's contexts only to root.
        if not after and any(os.geteuid() not in (0, processes.owner_of(pid)) for pid in pids):
            return CLOSED_TO_US
        why = "its NPU completions did not rise" if after else "it holds no NPU context"
        return Testimony("not-used", why)

    def slept_throughout(self) -> bool:
        awake_ms = self.npu.number("power/runtime_active_time")
        return self.was_asleep and awake_ms is not None and awake_ms == self.awake_ms


class _IgpuCounters:
    def __init__(self, igpu: devices.Device, pids: Collection[int]) -> None:
        self.igpu, self.load = igpu, igpu.busy_percent()
        self.before, _ = self.engine_times(pids)

    def engine_times(self, pids: Collection[int]) -> tuple[dict[str, int], Testimony | None]:
        """Return each client's time on the iGPU, and what to say if those may miss some work."""
        times, gap = {}, USER_QUEUES if devices.has_user_queues() else None
        for pid in pids:
            nodes = processes.open_nodes(pid)
            if nodes is None:
                gap = CLOSED_TO_US
            for descriptor, node in (nodes or {}).items():
                client = fdinfo.client_of(pid, descriptor)
                if node == processes.ROCM_NODE:
                    gap = Testimony(
                        "unknown", "it uses ROCm, whose queues the driver does not time"
                    )
                elif client and client.address == self.igpu.address:
                    times[client.id] = client.engine_ns or 0
                elif client is None and node.startswith(processes.GPU_NODES):
                    gap = gap or Testimony("unknown", "the iGPU's driver shows no counters for it")
        return times, gap

    def compare(self, pids: Collection[int]) -> Testimony:
        after, gap = self.engine_times(pids)
        if rise := _rise(self.before, after):
            return Testimony("proven", f"its iGPU time rose by {rise / 1e6:,.1f} ms")
        if gap is None:
            why = "its iGPU time did not rise" if after else "it does not hold the iGPU open"
            return Testimony("not-used", why)
        load = self.igpu.busy_percent()
        if load is not None and self.load is not None and load - self.load >= TELLING_RISE_PERCENT:
            return Testimony("likely", f"the iGPU's load rose from {self.load}% to {load}%")
        return gap
