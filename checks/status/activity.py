"""Samples each device's load, the socket's power, and each process's share of the work."""

import os
import pwd
import time
from functools import cache
from typing import Literal

from gemma3n_setup.checks.status.holders import Holders
from gemma3n_setup.checks.status.npu_polling import NpuPolling
from gemma3n_setup.checks.status.report import Activity, DeviceLoad, Holder, Power
from gemma3n_setup.common.activity import devices, fdinfo, gpu_metrics, power, processes

DeviceName = Literal["npu", "igpu"]
Rows = dict[tuple[int, DeviceName], Holder]


class Sampler:
    """A process's load is that since the last sample, so the first sample has none."""

    def __init__(self) -> None:
        self._npu, self._igpu = devices.find_npu(), devices.find_igpu()
        self._polling = NpuPolling(self._npu) if self._npu else None
        self._sensor = power.socket_sensor(self._igpu.address, devices.SYS) if self._igpu else None
        self._holders = Holders()
        self._engine_ns: dict[tuple[str, str], tuple[int, float]] = {}

    def sample(self) -> Activity:
        metrics = gpu_metrics.read(self._igpu.folder) if self._igpu else None
        rows = self._from_descriptors() if self._npu or self._igpu else {}
        npu, igpu, notes = None, None, []
        if self._npu and self._polling:
            self._polling.poll(time.monotonic(), bool(metrics and metrics.npu_busy_percent))
            npu = _npu_load(self._npu, self._polling, metrics)
            notes += _add_contexts(rows, self._polling, npu.is_asleep)
        if self._igpu:
            igpu = DeviceLoad(self._igpu.address, self._igpu.is_asleep(), self._igpu.busy_percent())
        if (npu or igpu) and os.geteuid() != 0:
            notes.append("only root is sure to see other users' processes")
        watts = self._sensor.read_watts() if self._sensor else None
        return Activity(
            npu=npu,
            igpu=igpu,
            power=Power(watts, self._sensor.name) if self._sensor and watts is not None else None,
            processes=sorted(rows.values(), key=_busiest_first),
            notes=notes,
        )

    def _from_descriptors(self) -> Rows:
        rows: Rows = {}
        earlier, self._engine_ns = self._engine_ns, {}
        # A shared client counts once, for the youngest holder: logind keeps a compositor's too.
        for pid, nodes in sorted(self._holders.look().items(), reverse=True):
            for descriptor, node in nodes.items():
                client, now = fdinfo.client_of(pid, descriptor), time.monotonic()
                device = self._device_behind(node, client)
                if device is None or (client and (client.address, client.id) in self._engine_ns):
                    continue
                row = _row(rows, pid, device)
                if client is None:
                    continue
                key, spent = (client.address, client.id), client.engine_ns or 0
                self._engine_ns[key] = spent, now
                if client.memory_bytes is not None:
                    row.memory_bytes = (row.memory_bytes or 0) + client.memory_bytes
                # ROCm's queues bypass the timing, so a zero would be no measurement.
                is_timed = spent or (device == "igpu" and processes.ROCM_NODE not in nodes.values())
                if is_timed and key in earlier:
                    share = max(0, spent - earlier[key][0]) / 1e7 / (now - earlier[key][1])
                    row.load_percent = round(min(100, (row.load_percent or 0) + share), 1)
        return rows

    def _device_behind(self, node: str, client: fdinfo.Client | None) -> DeviceName | None:
        if node.startswith(processes.NPU_NODES):
            return "npu" if self._npu else None
        if self._igpu is None:
            return None
        if client:
            return "igpu" if client.address == self._igpu.address else None
        return "igpu" if node.endswith(f"/{self._igpu.node.name}") else None


def _npu_load(
    npu: devices.Device, polling: NpuPolling, metrics: gpu_metrics.GpuMetrics | None
) -> DeviceLoad:
    if npu.is_asleep():
        return DeviceLoad(npu.address, True, 0)
    if metrics and metrics.npu_busy_percent is not None:
        return DeviceLoad(npu.address, False, metrics.npu_busy_percent, metrics.npu_watts)
    loads = polling.reading.column_loads if polling.reading else []
    watts = polling.reading.watts if polling.reading else None
    return DeviceLoad(npu.address, False, sum(loads) / len(loads) if loads else None, watts)


def _add_contexts(rows: Rows, polling: NpuPolling, is_asleep: bool) -> list[str]:
    """Add the NPU's counters to their processes' rows, and return notes on what is not seen."""
    reading = polling.reading
    if reading and not processes.sees_hosts_pids():
        return ["a container cannot tell whose the NPU's counters are"]
    for context in reading.contexts if reading else ():
        if processes.is_alive(context.pid):  # the reading may be some seconds old
            row = _row(rows, context.pid, "npu")
            row.contexts = (row.contexts or 0) + 1
            row.completions = (row.completions or 0) + context.completions
    for (pid, device), row in rows.items():
        if device == "npu" and reading and row.memory_bytes is None:
            row.memory_bytes = reading.memory.get(pid)
        if device == "npu" and polling.rates is not None and (row.contexts or is_asleep):
            row.completions_per_second = round(polling.rates.get(pid, 0), 1)
    return [polling.problem] if polling.problem else []


def _row(rows: Rows, pid: int, device: DeviceName) -> Holder:
    if (pid, device) not in rows:
        name = processes.read(pid, "comm").removesuffix("\n")
        rows[pid, device] = Holder(pid, name, _user_name(processes.owner_of(pid)), device)
    return rows[pid, device]


@cache
def _user_name(uid: int | None) -> str:
    try:
        return "" if uid is None else pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _busiest_first(row: Holder) -> tuple[object, ...]:
    work = row.completions_per_second or row.load_percent or 0
    return row.device != "npu", -work, -(row.memory_bytes or 0), row.pid
