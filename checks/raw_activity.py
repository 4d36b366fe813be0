"""Records the raw counters and sensors for a hardware report, at rest and at work."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from gemma3n_setup.checks.hardware_trial import RawActivity
from gemma3n_setup.common.activity import amdxdna, devices, fdinfo, gpu_metrics, processes
from gemma3n_setup.common.repeating import repeating

POLL_SECONDS = 0.2
ATTRIBUTES = (
    *("power/runtime_status", "power/runtime_active_time", "gpu_busy_percent"),
    *(f"hwmon/hwmon*/{name}" for name in ("name", "power*_*", "temp*_input", "freq*_input")),
)
# A client's name is left out, since its program chooses it.
DRIVERS_LINE = re.compile(r"(?m)^(?!drm-client-name)(?:drm-|amd).*")


@contextmanager
def recording(readings: list[RawActivity]) -> Iterator[None]:
    """Add a reading now, and one for each device that our descendants use during the block."""
    readings.append(read("at-rest", []))
    at_work: dict[str, RawActivity] = {}
    try:
        with repeating(lambda: _look_for_work(at_work), POLL_SECONDS):
            yield
    finally:
        readings += at_work.values()


def _look_for_work(at_work: dict[str, RawActivity]) -> None:
    """Keep the iGPU's busiest reading, and the NPU's first with work done: a query disturbs it."""
    held = [
        (node, processes.read(pid, f"fdinfo/{descriptor}"))
        for pid in processes.family_of(os.getpid())
        for descriptor, node in (processes.open_nodes(pid) or {}).items()
    ]
    on_npu = [text for node, text in held if node.startswith(processes.NPU_NODES)]
    on_igpu = [text for node, text in held if node.startswith(processes.GPU_NODES)]
    if on_npu and not ("npu" in at_work and _has_completions(at_work["npu"])):
        at_work["npu"] = read("npu-at-work", on_npu)
    if on_igpu:
        reading = read("igpu-at-work", on_igpu, asks_npu=False)
        at_work["igpu"] = max(reading, at_work.get("igpu", reading), key=_igpu_work)


def _has_completions(reading: RawActivity) -> bool:
    raw = bytes.fromhex(reading.hex.get("npu/contexts", ""))
    return any(context.completions for context in amdxdna.Reading(raw_contexts=raw).contexts)


def _igpu_work(reading: RawActivity) -> tuple[bool, int]:
    is_timed = any(client and client.engine_ns for client in map(fdinfo.parse, reading.fdinfo))
    load = reading.values.get("igpu/gpu_busy_percent", "")
    return is_timed, int(load) if load.isdecimal() else 0


def read(moment: str, descriptors: list[str], asks_npu: bool = True) -> RawActivity:
    """Return the present reading, with the drivers' lines from these descriptors' fdinfo."""
    kept = ("\n".join(DRIVERS_LINE.findall(text)) for text in descriptors)
    raw = RawActivity(moment, fdinfo=list(filter(None, dict.fromkeys(kept))))
    npu, igpu = devices.find_npu(), devices.find_igpu()
    for title, device in (("npu", npu), ("igpu", igpu)):
        if device:
            files = (file for pattern in ATTRIBUTES for file in sorted(device.folder.glob(pattern)))
            names = (str(file.relative_to(device.folder)) for file in files)
            raw.values |= {f"{title}/{name}": device.attribute(name) for name in names}
    if igpu:
        raw.hex["igpu/gpu_metrics"] = gpu_metrics.read_raw(igpu.folder).hex()
    if npu and asks_npu:
        try:
            told = amdxdna.read(npu, everything=True)
        except amdxdna.Unreadable as error:
            raw.values["npu/error"] = str(error)
        else:
            raw.hex |= {
                "npu/contexts": told.raw_contexts.hex(),
                "npu/sensors": told.raw_sensors.hex(),
            }
            raw.values["npu/interface"] = "{}.{}".format(*told.interface)
            raw.values["npu/sensors_errno"] = str(told.sensors_errno or 0)
    return raw
