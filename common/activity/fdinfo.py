"""Reads a process's use of the NPU and the iGPU from fdinfo, which wakes neither.

The format is in Linux's Documentation/gpu/drm-usage-stats.rst.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gemma3n_setup.common.activity import processes

AMDGPU, AMDXDNA = "amdgpu", "amdxdna_accel_driver"
# Upstream's amdxdna times nothing. These two keys are those of AMD's own drivers.
ENGINES = ("gfx", "compute", AMDXDNA, "npu-amdxdna")
# The first group of which a key is there counts. drm-total-memory counts the NPU's heap twice.
MEMORY_KEYS = (
    ("drm-resident-vram", "drm-resident-gtt"),
    ("drm-memory-vram", "drm-memory-gtt"),
    (f"{AMDXDNA}-internal-alloc", f"{AMDXDNA}-external-alloc"),
    ("drm-total-memory",),
)
UNITS = {"": 1, "ns": 1, "KiB": 1 << 10, "MiB": 1 << 20}
_LINE = re.compile(r"^([\w-]+):[ \t]*(\S+) ?(\S*)$", re.MULTILINE)


@dataclass(frozen=True)
class Client:
    """Holds the counters of one opening of a device, which several descriptors can share."""

    driver: str
    address: str
    id: str
    # None until the first job has run, and always under a driver that times nothing.
    engine_ns: int | None
    memory_bytes: int | None


def parse(text: str) -> Client | None:
    """Return the client that a descriptor's fdinfo describes, or None if its driver shows none."""
    lines = _LINE.findall(text)
    words = {key: value for key, value, _ in lines}
    numbers = {
        key: int(value) * UNITS[unit]
        for key, value, unit in lines
        if value.isdecimal() and unit in UNITS
    }
    if "drm-driver" not in words or "drm-client-id" not in words:
        return None

    def total(keys: Iterable[str]) -> int | None:
        found = [numbers[key] for key in keys if key in numbers]
        return sum(found) if found else None

    return Client(
        words["drm-driver"],
        words.get("drm-pdev", ""),
        words["drm-client-id"],
        total(f"drm-engine-{engine}" for engine in ENGINES),
        next((size for size in map(total, MEMORY_KEYS) if size is not None), None),
    )


def client_of(pid: int, descriptor: str) -> Client | None:
    return parse(processes.read(pid, f"fdinfo/{descriptor}"))
