"""Finds the sensors for the power that the whole socket draws: processor, iGPU and NPU together.

The NPU's own rail is no measure of its work, which also loads the memory and the cores.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gemma3n_setup.common.activity import gpu_metrics

SYS = Path("/sys")
# Version 1 of gpu_metrics is for discrete cards, whose sensors cover the card alone.
DISCRETE_FORMAT = 1
# On an APU these cover the whole socket, in microwatts (amdgpu_pm.c).
HWMON_FILES = ("power1_average", "power1_input")
# AMD's processors have this name too.
RAPL_PACKAGE = "class/powercap/intel-rapl:0"


class PowerSensor(NamedTuple):
    """Reads the socket's power. A reading that fails, or is unfilled, is None."""

    name: str
    read_watts: Callable[[], float | None]
    # The time constant of its averaging, if it states one.
    filter_seconds: float | None = None


class EnergyCounter(NamedTuple):
    """Reads the joules that the socket has used, from a counter that wraps."""

    name: str
    read_joules: Callable[[], float | None]
    wraps_at_joules: float

    def used_between(self, earlier: float, later: float) -> float:
        """Return the joules between two readings, which are less than one wrap apart."""
        return (later - earlier) % self.wraps_at_joules


def socket_sensor(igpu_address: str, sys: Path = SYS) -> PowerSensor | None:
    """Return the first sensor of the iGPU at this PCI address that gives a reading."""
    device = sys / "bus/pci/devices" / igpu_address
    content = gpu_metrics.read_raw(device)
    version, metrics = gpu_metrics.version_of(content), gpu_metrics.parse(content)
    if version and version[0] == DISCRETE_FORMAT:
        return None
    if metrics and metrics.socket_watts:
        read = partial(_socket_watts, device)
        return PowerSensor("amdgpu gpu_metrics", read, metrics.filter_seconds or None)
    for name in HWMON_FILES:
        for file in sorted(device.glob(f"hwmon/hwmon*/{name}")):
            if _from_millionths(file):
                return PowerSensor(f"amdgpu {name}", partial(_from_millionths, file))
    return None


def package_counter(sys: Path = SYS) -> EnergyCounter | None:
    """Return RAPL's counter if the caller may read it.

    Linux keeps it for root, because it is a side channel. Never loosen its mode.
    """
    read = partial(_from_millionths, sys / RAPL_PACKAGE / "energy_uj")
    wraps_at = _from_millionths(sys / RAPL_PACKAGE / "max_energy_range_uj")
    return EnergyCounter("RAPL package", read, wraps_at) if wraps_at and read() else None


def _socket_watts(device: Path) -> float | None:
    metrics = gpu_metrics.read(device)
    return metrics.socket_watts if metrics else None


def _from_millionths(file: Path) -> float | None:
    try:
        value = int(file.read_text())
    except (OSError, ValueError):
        return None
    return value / 1e6 if value >= 0 else None
