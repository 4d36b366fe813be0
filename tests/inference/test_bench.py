"""bench's routes in turns, with the real llama-server and a stand-in for FastFlowLM."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.console import plain_console
from gemma3n_setup.cli.render.comparison import draw_comparison
from gemma3n_setup.common.activity import devices
from gemma3n_setup.inference.fastflowlm import installation
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.speed.bench import Bench
from gemma3n_setup.inference.speed.energy import find_meter
from gemma3n_setup.inference.speed.measurements import read_measurements
from gemma3n_setup.inference.speed.measuring import Timing, Workload
from gemma3n_setup.inference.speed.routes import Measured, combined, one_run
from gemma3n_setup.inference.speed.token_energy import TokenMeter
from gemma3n_setup.profiles.profile import Profile
from tests import stand_in_launcher
from tests.busy_machine import BusyMachine
from tests.chips import IGPU_ADDRESS
from tests.fastflowlm import conftest
from tests.power_sensors import put, strix_metrics

SHORT = ("--model=tiny", "--prompt-tokens=40", "--decode-tokens=4", "--repeats=2", "--bandwidth=9")
# It installs the stand-in, which works on the CPU, and gives the folder for its `fault`.
base = conftest.base


def ignore(_):
    pass


@pytest.fixture
def bench(base, weights, llama_server, tmp_path, monkeypatch):
    """A bench on a machine whose drivers show no counters."""
    monkeypatch.setattr(devices, "SYS", tmp_path)
    given = (llama_server, weights, Settings(), Workload(40, 4, 2), None, None, ignore, ignore)
    return Bench(*given, fastflowlm=installation.require(Profile()))


def test_routes_take_turns_and_each_gets_joules_from_the_socket(bench, tmp_path):
    put(tmp_path, "gpu_metrics", strix_metrics(20))
    bench.meter, bench.say = (
        TokenMeter(find_meter(IGPU_ADDRESS, tmp_path), 0.2),
        (said := []).append,
    )
    report = bench.run(["cpu", "npu"], 100e9)
    turns = [f"Measuring {name}, run {run} of 2" for run in (1, 2) for name in ("CPU", "NPU")]
    assert said == ["Measuring the idle power", *turns]
    assert report.conditions.sensor == "amdgpu gpu_metrics"
    cpu, npu = report.results
    phases = (cpu.prefill_energy, cpu.decode_energy, npu.prefill_energy, npu.decode_energy)
    assert [phase.watts.median for phase in phases] == [pytest.approx(20)] * 4
    # The stand-in says that a prompt's token takes it a millisecond.
    assert npu.prefill_energy.joules_per_token.median == pytest.approx(20 * 0.001)
    assert (npu.other_model, npu.ran_there, cpu.ran_there) == ("gemma4-it:e2b", "unknown", None)
    notes = " ".join(report.notes)
    assert "The sides are different models: the NPU ran gemma4-it:e2b" in notes
    assert "needs runs of 6 s, so these joules are rough" in notes


def test_an_npu_that_answers_wrongly_gets_no_figures(bench, base):
    (base / "fault").write_text("wrong")
    report = bench.run(["npu"], 100e9)
    assert replace(report.results[0], detail="") == Measured("npu", "failed")
    assert not report.has_succeeded


@pytest.mark.parametrize(("route", "device"), [("npu", "NPU"), ("igpu", "iGPU")])
def test_work_that_the_cpu_did_is_never_a_devices_figure(
    bench, tmp_path, monkeypatch, route, device
):
    monkeypatch.setattr(devices, "SYS", BusyMachine(tmp_path / "machine").sysfs.root)
    bench.program = stand_in_launcher.lay_out(tmp_path / "zest", bench.program)
    bench.igpu_address, bench.igpu_fault = IGPU_ADDRESS, ""
    measured = bench.measure(route)
    assert replace(measured, detail="") == Measured(route, "failed")
    assert f"does not hold the {device} open" in measured.detail


def test_runs_combine_to_their_median_range_and_weakest_grade():
    runs = [
        replace(one_run("npu", "", 40, Timing(1, 100, speed)), ran_there=grade)
        for speed, grade in ((20, "proven"), (35, "likely"), (22, "proven"))
    ]
    whole, decode = combined(runs), combined(runs).decode_tokens_per_second
    assert (decode.median, decode.least, decode.most, whole.ran_there) == (22, 20, 35, "likely")
    assert combined([*runs, Measured("npu", "failed", "why")]) == Measured("npu", "failed", "why")


@pytest.mark.parametrize(
    ("encoding", "bars"), [("utf-8", ["█" * 32, "█" * 12 + "▊"]), ("ascii", ["#" * 32, "#" * 13])]
)
def test_bars_are_in_proportion(encoding, bars, tmp_path, monkeypatch):
    runs = [
        one_run(route, "", 40, Timing(1, 1, speed)) for route, speed in (("igpu", 50), ("npu", 20))
    ]
    with (tmp_path / "out").open("w", encoding=encoding) as file:
        monkeypatch.setattr(terminal, "out", plain_console(file=file, width=80))
        terminal.out.print(*draw_comparison([*runs, Measured("cpu", "failed")]))
    rows = [line.split() for line in (tmp_path / "out").read_text("utf-8").splitlines()[-2:]]
    assert rows == [["iGPU", bars[0], "50"], ["NPU", bars[1], "20"]]


def test_a_whole_bench_is_stored_and_a_part_does_not_replace_it(cli, base, home, llama_server):
    (base / "fault").write_text("wrong")
    report = cli("bench", *SHORT, "--energy-seconds=0", "--device=igpu", "--device=npu", "--json")
    (path,) = Path(home, ".local/state/gemma3n-setup/bench").iterdir()
    kept = read_measurements(path)
    assert (report.status, kept.of("npu").status, kept.npu_version) == (1, "failed", "1.0.9")
    assert cli("bench", *SHORT, "--energy-seconds=0", "--device=cpu").status == 0
    assert read_measurements(path) == kept
