"""Parses amdgpu's `gpu_metrics` file, in which an APU's firmware reports its load and power.

Anyone may read it, and reading it does not wake the NPU. Its values are filtered averages.
"""

import struct
from pathlib import Path
from typing import NamedTuple

HEADER = struct.Struct("<HBB")  # structure_size, format_revision, content_revision


class Field(NamedTuple):
    """Locates one field. Its format is that of the `struct` module."""

    offset: int
    format: str


class Layout(NamedTuple):
    """Describes one version of the file: its size, and the fields that are read from it."""

    size: int
    fields: dict[str, Field]


# struct gpu_metrics_vX_Y, in Linux's drivers/gpu/drm/amd/include/kgd_pp_interface.h. The iGPU's
# load is left out: its unit depends on the firmware, which gpu_busy_percent allows for.
LAYOUTS = {
    # Phoenix and Hawk Point.
    (2, 1): Layout(
        120,
        {
            "temperature_soc": Field(6, "H"),
            "average_socket_power": Field(40, "H"),
        },
    ),
    # Strix and later. "IPU" is the NPU.
    (3, 0): Layout(
        264,
        {
            "temperature_soc": Field(6, "H"),
            "average_ipu_activity": Field(46, "8H"),
            "average_socket_power": Field(112, "I"),
            "average_ipu_power": Field(116, "H"),
            "time_filter_alphavalue": Field(256, "I"),
        },
    ),
}


class GpuMetrics(NamedTuple):
    """Holds one reading. What the version lacks, or the firmware left unfilled, is None."""

    version: tuple[int, int]
    socket_watts: float | None
    # The NPU's own rail, which leaves out most of what its work costs.
    npu_watts: float | None
    # The mean over the NPU's columns.
    npu_busy_percent: float | None
    soc_celsius: float | None
    # The time constant of the firmware's averaging.
    filter_seconds: float | None


def version_of(content: bytes) -> tuple[int, int] | None:
    """Return the format and content revisions, or None if there is no whole header."""
    if len(content) < HEADER.size:
        return None
    _, major, minor = HEADER.unpack_from(content)
    return major, minor


def parse(content: bytes) -> GpuMetrics | None:
    """Return the reading, or None if the version is unknown or the size is not that version's."""
    version = version_of(content)
    if version is None or version not in LAYOUTS:
        return None
    layout = LAYOUTS[version]
    if not HEADER.unpack_from(content)[0] == len(content) == layout.size:
        return None

    def scaled(name: str, per_unit: float) -> float | None:
        values = _filled_values(content, layout.fields[name]) if name in layout.fields else []
        return sum(values) / len(values) / per_unit if values else None

    return GpuMetrics(
        version,
        socket_watts=scaled("average_socket_power", 1e3),
        npu_watts=scaled("average_ipu_power", 1e3),
        npu_busy_percent=scaled("average_ipu_activity", 1),
        soc_celsius=scaled("temperature_soc", 100),
        filter_seconds=scaled("time_filter_alphavalue", 1e6),
    )


def read_raw(device: Path) -> bytes:
    """Return the file's bytes from a GPU's folder in /sys, or none if it cannot be read."""
    try:
        return (device / "gpu_metrics").read_bytes()
    except OSError:
        return b""


def read(device: Path) -> GpuMetrics | None:
    """Return the present reading from a GPU's folder in /sys, if it has one that is understood."""
    return parse(read_raw(device))


def _filled_values(content: bytes, field: Field) -> list[int]:
    """Return the field's values, without those of all ones, with which the driver starts."""
    all_ones = (1 << 8 * struct.calcsize(f"<{field.format[-1]}")) - 1
    values = struct.unpack_from(f"<{field.format}", content, field.offset)
    return [value for value in values if value != all_ones]
