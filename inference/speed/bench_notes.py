"""Words what a reader of bench's figures has to know to compare them fairly."""

from collections.abc import Mapping, Sequence

from gemma3n_setup.inference.speed.device_choice import compare
from gemma3n_setup.inference.speed.routes import ROUTE_NAMES, Measured, Route
from gemma3n_setup.inference.speed.token_energy import TokenMeter


def on_cpu_build(features: Sequence[str]) -> list[str]:
    if "AVX2" in features:
        return []
    return [
        "This build does not use AVX2, so its CPU figures understate the processor."
        " Compare the iGPU with another build's, through --llama-server."
    ]


def on_energy(measured: Mapping[Route, Measured], meter: TokenMeter) -> list[str]:
    """Name the phases that the sensor missed, and those that were too short for it."""
    phases = {
        f"{ROUTE_NAMES[route]} {phase}": energy
        for route, one in measured.items()
        for phase, energy in (("prefill", one.prefill_energy), ("decode", one.decode_energy))
    }
    notes = []
    if missed := [name for name, energy in phases.items() if energy is None]:
        notes.append(f"{meter.name} gave too few readings for: {', '.join(missed)}.")
    if short := [name for name, energy in phases.items() if energy and not energy.is_settled]:
        notes.append(
            f"{meter.name} needs runs of {meter.socket.least_seconds:.3g} s, so these joules are"
            f" rough: {', '.join(short)}."
        )
    return notes


def on_npu_against_igpu(measured: Mapping[Route, Measured], model: str) -> list[str]:
    """Say that the NPU ran another model, and which side won for each goal that was measured."""
    if (npu := measured.get("npu")) is None or len(measured) == 1:
        return []
    notes = [
        f"The sides are different models: the NPU ran {npu.other_model} in FastFlowLM's own"
        f" quantisation, and the rest ran {model}. This compares two ways to get an answer, and"
        " not the devices alone."
    ]
    if igpu := measured.get("igpu"):
        notes.append(compare(igpu, npu, "speed").reason)
        if npu.decode_energy:
            notes.append(compare(igpu, npu, "energy").reason)
    return notes
