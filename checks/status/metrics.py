"""Writes a status in Prometheus's text format. What cannot be seen has no sample."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric

from gemma3n_setup.checks.status.last_verdict import VerdictName
from gemma3n_setup.checks.status.report import Status
from gemma3n_setup.common.text import printable

# The doctor's names lack "status", so both files can lie in one textfile folder.
PREFIX = "gemma3n_setup_status_"
MEANINGS = {
    "timestamp_seconds": "When these figures were read.",
    "verdict": "1 for the last verdict, and 0 for the others.",
    "verdict_timestamp_seconds": "When that verdict was reached.",
    "verdict_outdated": "1 if setup, undo or another Linux kernel has come since.",
    "service_active": "1 if the installed service is active.",
    "service_restarts": "Times that systemd has restarted the service.",
    "service_last_error_timestamp_seconds": "When the service last logged an error.",
    "server": "1 for each server that is ready.",
    "device_asleep": "1 if the device is suspended.",
    "device_load_ratio": "The device's load.",
    "npu_rail_watts": "Power on the NPU's own rail.",
    "socket_watts": "Power of the processor, the iGPU and the NPU together.",
    "process": "1 for each process that holds a device.",
    "process_load_ratio": "The share of the time for which its jobs ran.",
    "process_memory_bytes": "Its buffers on the device.",
    "process_completions_total": "Commands that its NPU contexts have completed.",
}
Sample = tuple[str, float | None, dict[str, str]]


def as_metrics(status: Status) -> str:
    families: dict[str, Metric] = {}
    for name, value, labels in _samples(status):
        if value is None:
            continue
        if name not in families:
            kind = "counter" if name.endswith("_total") else "gauge"
            families[name] = Metric(PREFIX + name.removesuffix("_total"), MEANINGS[name], kind)
        texts = {label: printable(text) for label, text in labels.items()}
        families[name].add_sample(PREFIX + name, texts, float(value))
    registry = CollectorRegistry()
    registry.register(_Collected(list(families.values())))
    return generate_latest(registry).decode()


class _Collected:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


def _ratio(percent: float | None) -> float | None:
    return None if percent is None else round(percent / 100, 4)


def _samples(status: Status) -> Iterator[Sample]:
    yield "timestamp_seconds", status.taken_at, {}
    if last := status.verdict:
        for name in get_args(VerdictName):
            yield "verdict", name == last.verdict, {"verdict": name}
        yield "verdict_timestamp_seconds", last.taken_at, {}
        yield "verdict_outdated", bool(last.outdated_by), {}
    if service := status.service:
        yield (
            "service_active",
            None if service.state == "unknown" else service.state == "active",
            {},
        )
        yield "service_restarts", service.restarts, {}
        if service.last_errors:
            yield "service_last_error_timestamp_seconds", service.last_errors[-1].at, {}
    for server in status.servers:
        yield (
            "server",
            1,
            {"model": server.model, "address": server.address, "device": server.device},
        )
    for name, device in (("npu", status.npu), ("igpu", status.igpu)):
        if device:
            yield "device_asleep", device.is_asleep, {"device": name}
            yield "device_load_ratio", _ratio(device.load_percent), {"device": name}
    yield "npu_rail_watts", status.npu.watts if status.npu else None, {}
    if status.power:
        yield "socket_watts", status.power.socket_watts, {"sensor": status.power.sensor}
    for one in status.processes:
        labels = {"pid": str(one.pid), "name": one.name, "user": one.user, "device": one.device}
        yield "process", 1, labels
        yield "process_load_ratio", _ratio(one.load_percent), labels
        yield "process_memory_bytes", one.memory_bytes, labels
        yield "process_completions_total", one.completions, labels
