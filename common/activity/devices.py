"""Finds the NPU and the iGPU in sysfs, and reads what they show there without waking them."""

from dataclasses import dataclass
from pathlib import Path

SYS, DEV = Path("/sys"), Path("/dev")


@dataclass(frozen=True)
class Device:
    folder: Path
    node: Path

    @property
    def address(self) -> str:
        return self.folder.name

    def attribute(self, name: str) -> str:
        """Return a sysfs attribute, or "" if it cannot be read."""
        try:
            return (self.folder / name).read_text(errors="replace").strip()
        except OSError:
            return ""

    def number(self, name: str) -> int | None:
        text = self.attribute(name)
        return int(text) if text.isdecimal() else None

    def is_asleep(self) -> bool:
        return self.attribute("power/runtime_status") in ("suspended", "suspending")

    def busy_percent(self) -> int | None:
        """Return an iGPU's load. An older amdgpu would wake a sleeping device to answer."""
        return None if self.is_asleep() else self.number("gpu_busy_percent")


def _bound_to(driver: str, pattern: str, nodes: str, address: str) -> list[Device]:
    found = [
        Device((entry / "device").resolve(), DEV / nodes / entry.name)
        for entry in sorted(SYS.glob(pattern))
        if (entry / "device/driver").resolve().name == driver
    ]
    return [device for device in found if address in ("", device.address)]


def find_npu(address: str = "") -> Device | None:
    """Return the NPU at a PCI address, or at any, if amdxdna has bound to it."""
    return next(iter(_bound_to("amdxdna", "class/accel/accel*", "accel", address)), None)


def find_igpu(address: str = "") -> Device | None:
    """Return amdgpu's device at a PCI address, or else the one that is part of the processor."""
    found = _bound_to("amdgpu", "class/drm/renderD*", "dri", address)
    # amdgpu_pm.c hides this attribute on an APU, and shows it for a discrete card.
    return min(found, key=lambda gpu: (gpu.folder / "mem_busy_percent").exists(), default=None)


def has_user_queues() -> bool:
    """Tell whether amdgpu was told to let programs bypass its scheduler, which times work."""
    return Device(SYS / "module/amdgpu/parameters", DEV).number("user_queue") in (1, 2)
