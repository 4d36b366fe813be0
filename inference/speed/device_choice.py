"""Chooses between the NPU and the iGPU from what `bench` measured, for `serve --device auto`."""

from typing import Literal, NamedTuple

from gemma3n_setup.inference.gguf.model_file import ModelFile
from gemma3n_setup.inference.speed import measurements
from gemma3n_setup.inference.speed.goals import LEAST_GAIN, Goal, usual_goal
from gemma3n_setup.inference.speed.measuring import figure
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.inference.speed.routes import ROUTE_NAMES, Measured

# For each goal: its unit, and the words for a side that wins.
WORDS: dict[Goal, tuple[str, str]] = {
    "speed": ("s", "is faster"),
    "energy": ("J", "uses less energy"),
}


class DeviceChoice(NamedTuple):
    device: Literal["igpu", "npu"]
    # Whole sentences, for the user.
    reason: str


def compare(igpu: Measured, npu: Measured, goal: Goal) -> DeviceChoice:
    """Choose the NPU only if its worst run beat the iGPU's best, or if only the NPU works."""
    if npu.status != "measured":
        return DeviceChoice("igpu", _why_no_figures(npu))
    if igpu.status != "measured":
        return DeviceChoice("npu", _why_no_figures(igpu))
    on_igpu, on_npu = igpu.request_cost(goal), npu.request_cost(goal)
    if on_igpu is None or on_npu is None:
        return DeviceChoice("igpu", f"The {goal} of the two was not measured well enough to tell.")
    unit, wins = WORDS[goal]
    figures = (
        f"a typical request takes {figure(on_npu.median)} {unit} on the NPU,"
        f" and {figure(on_igpu.median)} {unit} on the iGPU."
    )
    if on_npu.most < (1 - LEAST_GAIN) * on_igpu.least:
        return DeviceChoice("npu", f"The NPU {wins}: {figures}")
    if on_igpu.most < (1 - LEAST_GAIN) * on_npu.least:
        return DeviceChoice("igpu", f"The iGPU {wins}: {figures}")
    return DeviceChoice("igpu", f"The difference in {goal} is within the runs' spread: {figures}")


def _why_no_figures(route: Measured) -> str:
    name, why = ROUTE_NAMES[route.device], f": {route.detail.rstrip('.')}" if route.detail else ""
    what = "failed in bench" if route.status == "failed" else "was not measured by bench"
    return f"The {name} {what}{why}."


def choose_device(
    platform: Platform,
    weights: ModelFile,
    npu_model: str,
    is_on_battery: bool,
    npu_version: str = "",
) -> DeviceChoice:
    """Choose by speed on mains and by energy on battery. In doubt, choose the iGPU.

    `npu_model` is FastFlowLM's tag, and `npu_version` its version, if that is known.
    """
    found, warning = measurements.recall(platform, weights.fingerprint(), is_on_battery)
    if found is None:
        return DeviceChoice("igpu", warning)
    npu = found.of("npu")
    then = f"{npu.other_model} in FastFlowLM {found.npu_version}"
    now = f"{npu_model} in FastFlowLM {npu_version or found.npu_version}"
    if npu.status == "measured" and then != now:
        stale = f"The measurements are stale: the NPU ran {then}, and would run {now}."
        return DeviceChoice("igpu", f"{stale} {measurements.AGAIN}")
    device, why = compare(found.of("igpu"), npu, usual_goal(is_on_battery))
    sentences = [f"This machine is on {_source(is_on_battery)}.", why]
    if device == "npu":
        sentences.append(f"The NPU runs another model: {npu_model}, and not {found.model}.")
    sentences.append(
        f"That was measured on {_source(found.conditions.is_on_battery)} on {found.date}."
    )
    return DeviceChoice(device, " ".join([*sentences, warning]).strip())


def _source(is_on_battery: bool) -> str:
    return "battery" if is_on_battery else "mains"
