"""Finds what differs between two records of a stack, and which changes can explain a fault."""

from collections.abc import Iterable

import msgspec

from gemma3n_setup.checks.facts.stack import NOT_BOUND, PARTS
from gemma3n_setup.checks.stack_record import StackRecord
from gemma3n_setup.common import stack_packages
from gemma3n_setup.profiles.layers import Layer

NOT_INSTALLED = "not installed"
BELOW_THE_LIBRARIES = {"kernel", "options", "driver", "firmware"}
# The areas whose changes can lead to a fault in each layer.
BY_LAYER: dict[Layer, set[str]] = {
    "hardware": {"hardware", "bios"},
    "bios": {"hardware", "bios"},
    "kernel": {"kernel", "options"},
    "npu-driver": {"bios", *BELOW_THE_LIBRARIES},
    "npu-firmware": BELOW_THE_LIBRARIES,
    "xrt": {"xrt", "kernel", "driver"},
    "gpu-driver": {"bios", *BELOW_THE_LIBRARIES},
    "gpu-firmware": {"firmware", "kernel"},
    "gpu-memory": {"bios", "kernel", "options"},
    "vulkan": {"vulkan", *BELOW_THE_LIBRARIES},
    "rocm": {"rocm", *BELOW_THE_LIBRARIES},
    "application": {"application"},
    "model": {"model", "application"},
}
ON_THE_IGPU = {"application", "vulkan", *BELOW_THE_LIBRARIES}
ON_THE_NPU = {"application", "xrt", *BELOW_THE_LIBRARIES}
# These say more than their layer does, or less, since they rest only on a failed inference.
BY_CAUSE = {
    "iommu-disabled": {"options", "bios"},
    "npu-firmware-missing": {"firmware"},
    "xrt-missing": {"xrt"},
    "xrt-plugin-missing": {"xrt"},
    "vulkan-driver-missing": {"vulkan"},
    **{one: {"kernel", "driver"} for one in ("npu-driver-missing", "driver-build-failed")},
    **{one: {"kernel"} for one in ("kernel-too-old", "kernel-sva-disabled")},
    **dict.fromkeys(("npu-launch-failed", "npu-wrong-result", "npu-not-responding"), ON_THE_NPU),
    **dict.fromkeys(("add-on-failed", "npu-not-used"), ON_THE_NPU),
    **dict.fromkeys(("runtime-not-on-igpu", "runtime-regression"), ON_THE_IGPU),
    **dict.fromkeys(("decode-wrong-result", "model-answers-wrongly"), ON_THE_IGPU),
}


class Change(msgspec.Struct):
    # A part of the record, or a package's name.
    what: str
    before: str
    after: str
    # The root causes that it can explain.
    explains: list[str] = []

    @property
    def is_package(self) -> bool:
        return self.what not in PARTS

    @property
    def area(self) -> str:
        return stack_packages.area_of(self.what) if self.is_package else PARTS[self.what].area

    def __str__(self) -> str:
        return f"{self.what}: {self.before} -> {self.after}"


def changes_between(before: StackRecord, after: StackRecord) -> list[Change]:
    """Return what differs, of all that both records know."""
    known = (name for name in PARTS if name in before.parts and name in after.parts)
    compared = [(name, before.parts[name], after.parts[name]) for name in known]
    if (then := before.packages) is not None and (now := after.packages) is not None:
        compared += [
            (name, then.get(name, NOT_INSTALLED), now.get(name, NOT_INSTALLED))
            for name in sorted({*then, *now} - PARTS.keys())
        ]
    return [
        Change(_line(what), _line(old), _line(new)) for what, old, new in compared if old != new
    ]


def _line(text: str) -> str:
    """Put a record's text on one line, so that it cannot pose as more of the report."""
    return " ".join(text.split())


def mark_suspects(changes: list[Change], faults: Iterable[tuple[str, Layer]]) -> None:
    """Note in each change the faults that it can explain. A fault is a cause and its layer."""
    for cause, layer in faults:
        areas = BY_CAUSE.get(cause, BY_LAYER.get(layer, set()))
        for change in changes:
            if change.area in areas and change.after != NOT_BOUND:  # that is the fault itself
                change.explains.append(cause)
