"""Defines the smoke inference's result. It stands apart so that reading one needs no numpy."""

from typing import Annotated, Literal

import msgspec

from gemma3n_setup.common.activity.witness import Grade

Device = Literal["cpu", "npu", "igpu"]
DEVICE_NAMES = {"cpu": "CPU", "npu": "NPU", "igpu": "iGPU"}
# A report also arrives in snapshots, from anywhere.
LONGEST_TEXT = 2000
Text = Annotated[str, msgspec.Meta(max_length=2 * LONGEST_TEXT)]


def names_of(devices: tuple[Device, ...]) -> str:
    """Return words such as "the NPU and the iGPU"."""
    return " and ".join(f"the {DEVICE_NAMES[device]}" for device in devices)


class KernelUsed(msgspec.Struct):
    title: Text
    operands: Text
    # None where its manifest does not say.
    cores: int | None
    sha256: Text

    def __str__(self) -> str:
        if self.cores is None:
            return self.title
        return f"{self.title}, on {'one core' if self.cores == 1 else f'{self.cores} cores'}"


class RanThere(msgspec.Struct):
    """Holds what a process's own counters say of its work on a device."""

    grade: Grade
    detail: Text


class Stage(msgspec.Struct):
    name: Text
    device: Device
    status: Literal["pass", "fail", "not-run"] = "not-run"
    # The measured difference from the CPU reference, where the stage has one.
    error: float | None = None
    seconds: float | None = None
    detail: Text = ""
    cause: str | None = None
    # Of a stage on the NPU.
    kernel: KernelUsed | None = None
    # Of a stage that gave the NPU or the iGPU something to compute.
    ran_there: RanThere | None = None


class SmokeReport(msgspec.Struct, kw_only=True):
    schema: int = 1
    model: Text
    stages: Annotated[list[Stage], msgspec.Meta(max_length=32)]
    tokens: list[int] = []

    @property
    def first_failure(self) -> Stage | None:
        return next((stage for stage in self.stages if stage.status == "fail"), None)

    @property
    def proves_both_devices(self) -> bool:
        all_passed = all(stage.status == "pass" for stage in self.stages)
        return all_passed and {"npu", "igpu"} <= {stage.device for stage in self.stages}
