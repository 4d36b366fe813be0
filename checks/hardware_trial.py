"""Defines what hardware-report adds to a snapshot."""

from typing import Any, Literal

import msgspec

LONGEST_LOG = 60_000


class Attempt(msgspec.Struct):
    name: str
    status: Literal["pass", "fail", "not-run"]
    seconds: float = 0
    detail: str = ""
    # What that command printed with --json.
    document: dict[str, Any] | None = None


class RawActivity(msgspec.Struct):
    """Holds the unparsed counters and sensors of one moment, to check our parsers against."""

    # at-rest, npu-at-work or igpu-at-work
    moment: str
    # amdgpu's gpu_metrics, and amdxdna's contexts and sensors.
    hex: dict[str, str] = {}
    # sysfs attributes, and what amdxdna said of itself.
    values: dict[str, str] = {}
    # Of the smoke inference's own processes.
    fdinfo: list[str] = []


class HardwareTrial(msgspec.Struct):
    date: str
    attempts: list[Attempt] = []
    compiler_log: str = ""
    activity: list[RawActivity] = []
