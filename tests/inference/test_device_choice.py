"""What `serve --device auto` makes of bench's measurements. The figures are invented."""

import json

import pytest
from msgspec.structs import replace

from gemma3n_setup.inference.deployment import Deployment
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.models.room import Room
from gemma3n_setup.inference.speed import measurements, results
from gemma3n_setup.inference.speed.device_choice import choose_device
from gemma3n_setup.inference.speed.measurements import Conditions
from gemma3n_setup.inference.speed.measuring import Spread
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.inference.speed.routes import Measured
from gemma3n_setup.inference.speed.token_energy import PhaseEnergy
from gemma3n_setup.profiles.profile import Profile

PLATFORM = Platform("Ryzen", "gfx1150", "7.0", "Mesa 25.0")
TAG = "gemma4-it:e2b"


def route(device, speed, watts=None, spread=0.02, is_settled=True):
    """Return a route that decodes at that speed, and prefills twenty times as fast."""

    def around(value):
        return Spread(value, value * (1 - spread), value * (1 + spread))

    def energy(speed):
        return watts and PhaseEnergy(around(watts / speed), around(watts), 10, is_settled)

    return Measured(
        *(device, "measured", "", 256, around(1), around(20 * speed), around(speed)),
        prefill_energy=energy(20 * speed),
        decode_energy=energy(speed),
        other_model=TAG if device == "npu" else None,
    )


FAST_IGPU, FRUGAL_NPU = route("igpu", 50, watts=45), route("npu", 25, watts=12)


@pytest.fixture
def program(tmp_path):
    (path := tmp_path / "llama-server").write_text("#!/bin/sh\necho version: 1\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def store(home, weights, program):
    def keep(*measured, is_on_battery=False):
        about = (PLATFORM, "m.gguf", weights.fingerprint(), program, "1.0.9")
        return measurements.store(*about, Conditions(is_on_battery), list(measured))

    return keep


def test_mains_goes_by_speed_and_battery_by_energy(store, weights):
    store(FAST_IGPU, FRUGAL_NPU)
    on_mains, on_battery = (choose_device(PLATFORM, weights, TAG, one) for one in (False, True))
    assert (on_mains.device, on_battery.device) == ("igpu", "npu")
    assert "is faster: a typical request takes 11.3 s on the NPU, and 5.63 s" in on_mains.reason
    assert "less energy: a typical request takes 135 J on the NPU, and 253 J" in on_battery.reason
    assert f"another model: {TAG}, and not m.gguf" in on_battery.reason
    assert "another model" not in on_mains.reason


@pytest.mark.parametrize(
    ("measured", "is_on_battery", "device", "words"),
    [
        ((FAST_IGPU, route("npu", 60)), False, "npu", "The NPU is faster"),
        ((FAST_IGPU, route("npu", 60, spread=0.2)), False, "igpu", "within the runs' spread"),
        ((route("igpu", 50, spread=0), route("npu", 51, spread=0)), False, "igpu", "within"),
        ((FAST_IGPU, route("npu", 25, watts=30)), True, "igpu", "The iGPU uses less energy"),
        ((FAST_IGPU, route("npu", 99)), True, "igpu", "not measured well"),
        ((FAST_IGPU, route("npu", 25, 5, is_settled=False)), True, "igpu", "not measured well"),
        ((FAST_IGPU, route("npu", 0)), False, "igpu", "not measured well"),
        ((FAST_IGPU,), True, "igpu", "The NPU was not measured"),
        ((FAST_IGPU, Measured("npu", "failed", "it said 7")), True, "igpu", "bench: it said 7."),
        ((Measured("igpu", "failed", "garbage"), FRUGAL_NPU), False, "npu", "The iGPU failed"),
    ],
)
def test_the_npu_is_chosen_only_on_clear_evidence(
    store, weights, measured, is_on_battery, device, words
):
    store(*measured)
    choice = choose_device(PLATFORM, weights, TAG, is_on_battery)
    assert (choice.device, words in choice.reason) == (device, True), choice.reason


def test_measurements_from_the_present_power_source_come_first(store, weights):
    store(FAST_IGPU, route("npu", 25, watts=30), is_on_battery=True)
    store(FAST_IGPU, FRUGAL_NPU)
    choice = choose_device(PLATFORM, weights, TAG, is_on_battery=True)
    assert (choice.device, "measured on battery" in choice.reason) == ("igpu", True)


def test_measurements_go_stale_as_tuning_results_do(store, weights, program):
    def chosen(words, platform=PLATFORM, tag=TAG, version=""):
        choice = choose_device(platform, weights, tag, True, version)
        assert words in choice.reason
        return choice.device

    assert chosen("Nothing was measured") == "igpu"
    path = store(FAST_IGPU, FRUGAL_NPU)
    assert chosen("less energy", version="1.0.9") == "npu"
    assert chosen("Nothing was measured", replace(PLATFORM, igpu="gfx1103")) == "igpu"
    assert chosen("stale: the kernel was 7.0", replace(PLATFORM, kernel="7.1")) == "npu"
    assert chosen("would run gemma3:1b", tag="gemma3:1b") == "igpu"
    assert chosen("FastFlowLM 1.0.13", version="1.0.13") == "igpu"
    results.store(PLATFORM, "m.gguf", weights.fingerprint(), program, Settings(), 0.1)
    assert chosen("the tuning has changed") == "npu"
    program.write_text("#!/bin/sh\necho version: 2\n")
    assert chosen("has changed or gone") == "igpu"
    path.write_text(json.dumps({"version": 2}))
    assert chosen("from a newer gemma3n-setup") == "igpu"
    path.write_text("{")
    assert chosen("damaged") == "igpu"


@pytest.mark.parametrize(("is_on_battery", "threads"), [(False, 8), (True, 2)])
def test_the_igpu_gets_the_tuning_for_its_power_source(
    home, weights, program, is_on_battery, threads
):
    for goal, count in (("speed", 8), ("energy", 2)):
        tuned = (program, Settings(threads=count), 0.1)
        results.store(PLATFORM, "m.gguf", weights.fingerprint(), *tuned, goal=goal)
    machine = (PLATFORM, Room(8 << 30, 8 << 30, 0), None, pytest.fail)
    here = Deployment(weights, program, Profile(), *machine, is_on_battery=is_on_battery)
    assert here.for_serving(256, cpu_only=False).settings.threads == threads
