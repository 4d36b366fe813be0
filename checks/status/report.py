"""Defines what `status` shows. Its JSON is a public contract, in which null is "cannot be seen"."""

from typing import Literal

import msgspec

from gemma3n_setup.checks.status.last_verdict import VerdictName


class Verdict(msgspec.Struct):
    verdict: VerdictName
    root_causes: list[str]
    warnings: list[str]
    user: str
    # Like every time here, in seconds since 1970.
    taken_at: float
    age_seconds: float
    outdated_by: str | None


class LoggedError(msgspec.Struct):
    at: float
    text: str


class Service(msgspec.Struct):
    # systemd's ActiveState, or "unknown".
    state: str
    restarts: int | None
    last_errors: list[LoggedError] | None


class RunningServer(msgspec.Struct):
    model: str
    address: str
    device: str
    is_service: bool


class DeviceLoad(msgspec.Struct):
    address: str
    is_asleep: bool
    load_percent: float | None
    # The NPU's own rail, which leaves out most of what its work costs.
    watts: float | None = None


class Holder(msgspec.Struct):
    """Describes one process's use of one device."""

    pid: int
    name: str
    user: str
    device: Literal["npu", "igpu"]
    # The share of the time for which its jobs ran. Upstream's amdxdna does not time them.
    load_percent: float | None = None
    memory_bytes: int | None = None
    # These three are of the NPU.
    contexts: int | None = None
    completions: int | None = None
    completions_per_second: float | None = None


class Power(msgspec.Struct):
    socket_watts: float
    sensor: str


class Activity(msgspec.Struct, kw_only=True):
    npu: DeviceLoad | None
    igpu: DeviceLoad | None
    power: Power | None
    processes: list[Holder]
    # What could not be seen, and why.
    notes: list[str]


class Status(Activity, kw_only=True):
    schema: int = 1
    taken_at: float
    verdict: Verdict | None
    # None if it is not installed.
    service: Service | None
    servers: list[RunningServer]
