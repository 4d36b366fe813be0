"""bench and tune, with the real llama-server on the CPU."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from gemma3n_setup.checks.glance import what_slows
from gemma3n_setup.cli.commands.tune import parse_budget
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.inference.families.gemma3n.weights import Weights
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.speed import results, tuning
from gemma3n_setup.inference.speed.energy import find_meter
from gemma3n_setup.inference.speed.measuring import Workload
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.inference.speed.token_energy import TokenMeter
from tests.chips import IGPU_ADDRESS
from tests.machines import ready
from tests.power_sensors import put, strix_metrics
from tests.random_models import write_model

SHORT = ("--model", "tiny", "--prompt-tokens", 40, "--decode-tokens", 4, "--repeats", 2)
PLATFORM = Platform("Ryzen", "gfx1150", "7.0", "Mesa 25.0")


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_tune_survives_a_crash_and_a_hang_and_rejects_a_wrong_answer(
    cli, home, llama_server, tmp_path
):
    scripts = {
        "wrong": f'exec {llama_server} "$@" --override-kv gemma3n.attention.sliding_window=int:2',
        "failed": "kill -SEGV $$",
        "timed-out": "exec sleep 600",
    }
    others = [f"--try={program(tmp_path / name, script)}" for name, script in scripts.items()]
    report = cli("tune", *SHORT, *others, "--budget", "60s", "--json").json
    outcomes = {Path(t["candidate"]["runtime"]).name: t["outcome"] for t in report["trials"][:4]}
    assert outcomes == {"llama-server": "right"} | {name: name for name in scripts}
    assert report["npu"].startswith("The NPU was not tried")
    stored = results.read_result(Path(report["stored"]))
    assert stored.runtime.path == report["winner"]["runtime"] == str(llama_server)


def test_bench_names_the_build_and_claims_no_accelerator(cli, home, llama_server):
    report = cli("bench", *SHORT, "--bandwidth", 100, "--json").json
    cpu, *others = report["results"]
    assert [one["status"] for one in others] == ["not-run"] * 2
    assert (report["build"], "SSE3" in report["cpu_features"]) == ("9222 from conda-forge", True)
    decode, first = cpu["decode_tokens_per_second"], cpu["first_token_seconds"]
    assert 0 < decode["least"] <= decode["median"] <= decode["most"]
    assert cpu["prefill_tokens_per_second"]["most"] == pytest.approx(40 / first["least"])
    assert cpu["memory_bytes"] > 20e6
    # Of the tiny model's 34.4 MB, 7.4 are the per-layer table.
    assert report["decode_bound_tokens_per_second"] == pytest.approx(100e9 / 27e6, rel=0.02)


def test_tune_tries_both_builds_and_bench_then_uses_the_winner(
    cli, home, llama_server, newer_llama_server
):
    builds = ("--llama-server", newer_llama_server, "--try", llama_server)
    tuned = cli("tune", *SHORT, *builds, "--budget", "60s", "--json").json
    assert [(trial["candidate"]["runtime"], trial["outcome"]) for trial in tuned["trials"][:2]] == [
        (str(newer_llama_server), "right"),
        (str(llama_server), "right"),
    ]
    report = cli("bench", *SHORT, *builds[:2], "--bandwidth", 100, "--json").json
    is_newer = tuned["winner"]["runtime"] == str(newer_llama_server)
    assert ("11669" if is_newer else "9222") in report["build"]
    assert report["results"][0]["status"] == "measured"


def test_tune_refuses_a_model_whose_answers_prove_nothing(cli, home, llama_server, tmp_path):
    zeros = write_model(tmp_path / "zeros.gguf", hollow=True)
    done = cli("tune", "--model", zeros, *SHORT[2:])
    assert (done.status, "every token about equally likely" in done.stderr) == (1, True)


def test_battery_and_power_saving_are_warned_of():
    machine, supply = ready(), "/sys/class/power_supply"
    machine.file(
        "batteries",
        f"{supply}/mouse/uevent",
        "POWER_SUPPLY_STATUS=Discharging",
        "POWER_SUPPLY_SCOPE=Device",
    )
    machine.file(
        "batteries",
        f"{supply}/ucsi/uevent",
        "POWER_SUPPLY_STATUS=Discharging",
        "POWER_SUPPLY_TYPE=USB",
    )
    assert what_slows(machine.evidence) == []
    machine.file("batteries", f"{supply}/BAT0/uevent", "POWER_SUPPLY_STATUS=Discharging")
    machine.file("platform-profile", "/sys/firmware/acpi/platform_profile", "low-power")
    battery, profile = what_slows(machine.evidence)
    assert ("on battery" in battery, "low-power" in profile) == (True, True)


def test_a_result_is_for_one_machine_and_model_and_goes_stale(home, tmp_path):
    server = program(tmp_path / "llama-server", "echo version: 1")
    path = results.store(PLATFORM, "m.gguf", "a" * 64, server, Settings(micro_batch=256), 0.2)
    result, warning = results.recall(PLATFORM, "a" * 64, None)
    assert (result.settings.micro_batch, warning) == (256, "")
    assert results.recall(PLATFORM, "b" * 64, None) == (None, "")
    assert results.recall(replace(PLATFORM, igpu="gfx1103"), "a" * 64, None) == (None, "")

    kept, warning = results.recall(replace(PLATFORM, graphics_driver="Mesa 26.0"), "a" * 64, None)
    assert (kept, "was Mesa 25.0, and is Mesa 26.0" in warning) == (result, True)
    assert results.recall(PLATFORM, "a" * 64, tmp_path / "another").result is None
    results.store(
        PLATFORM, "m.gguf", "a" * 64, server, result.settings, 0.2, str(tmp_path / "another")
    )
    assert results.recall(PLATFORM, "a" * 64, tmp_path / "another").warning == ""
    program(server, "echo version: 2")
    assert "has changed or gone" in results.recall(PLATFORM, "a" * 64, None).warning
    for content, complaint in (("{", "damaged"), ('{"version": 2}', "newer")):
        path.write_text(content)
        assert complaint in results.recall(PLATFORM, "a" * 64, None).warning


def test_each_goal_has_its_own_result_and_either_stands_in_for_the_other(home, tmp_path):
    server = program(tmp_path / "llama-server", "echo version: 1")

    def recalled():
        goals = ("speed", "energy")
        return tuple(results.recall(PLATFORM, "a" * 64, None, one).result.goal for one in goals)

    results.store(PLATFORM, "m.gguf", "a" * 64, server, Settings(threads=2), 0.2, goal="energy")
    assert recalled() == ("energy", "energy")
    results.store(PLATFORM, "m.gguf", "a" * 64, server, Settings(), 0.2)
    assert recalled() == ("speed", "energy")


def test_the_goal_is_energy_on_battery_where_there_is_a_sensor(tmp_path):
    put(tmp_path, "gpu_metrics", strix_metrics(20))
    sensor = find_meter(IGPU_ADDRESS, tmp_path)
    cases = [(None, False), (None, True), ("speed", True), ("energy", False)]
    assert [bool(tuning.meter_for(*case, sensor)) for case in cases] == [False, True, False, True]
    assert tuning.meter_for(None, True, None) is None
    with pytest.raises(BadInput, match="--goal energy needs a sensor"):
        tuning.meter_for("energy", True, None)


def test_tuning_for_energy_scores_in_joules(home, llama_server, small_model, tmp_path, monkeypatch):
    put(tmp_path, "gpu_metrics", strix_metrics(20))
    meter, weights = TokenMeter(find_meter(IGPU_ADDRESS, tmp_path), 0.1), Weights(small_model)
    monkeypatch.setattr(tuning, "axes_for", lambda *_: {})
    tuner = tuning.Tuner(weights, Workload(16, 2, 2), None, None, print, print, meter)
    report = tuner.run([str(llama_server)], Settings(gpu_layers=0), budget=600)
    (trial,) = report.trials
    assert (report.goal, report.sensor) == ("energy", "amdgpu gpu_metrics")
    assert (trial.costs, len(trial.costs)) == (trial.request_joules, 2)
    assert (
        results.read_result(Path(tuning.store_winner(report, PLATFORM, weights))).goal == "energy"
    )


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90", 90), ("90s", 90), ("10 min", 600), ("1H30M", 5400), ("1.5 hours", 5400)],
)
def test_a_budget_as_people_type_it(typed, seconds):
    assert parse_budget(typed) == seconds


@pytest.mark.parametrize("typed", ["", "soon", "-5m", "0", "25h", "5ms"])
def test_what_is_no_budget(typed):
    with pytest.raises(BadInput, match="--budget"):
        parse_budget(typed)


def test_a_prompt_past_the_models_context_is_refused_at_once(cli, small_model, llama_server, home):
    done = cli("bench", "--model", small_model, "--prompt-tokens", 8192)
    assert (done.status, "context is 4096 tokens" in done.stderr) == (2, True)
