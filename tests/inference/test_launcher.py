"""A launcher that shares prefill with the NPU, as a stand-in around the real llama-server."""

from pathlib import Path

import pytest

from gemma3n_setup.common.activity import devices
from gemma3n_setup.inference.deployment import Deployment
from gemma3n_setup.inference.llama_cpp import launcher, serving
from gemma3n_setup.inference.llama_cpp.llama_server import NEVER
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.models.room import Room
from gemma3n_setup.inference.speed import results, tuning
from gemma3n_setup.inference.speed.bench import Bench
from gemma3n_setup.inference.speed.measuring import Workload
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.inference.speed.trials import Candidate, Examiner
from gemma3n_setup.profiles.profile import Profile, ServiceChoice
from tests.busy_machine import BusyMachine
from tests.chips import IGPU_ADDRESS
from tests.stand_in_launcher import lay_out

PLATFORM = Platform("Ryzen", "gfx1150", "7.0", "Mesa 25.0")
SHORT, ENGAGING = Workload(40, 2, 2), Settings(micro_batch=1024)
WITH_NPU = "--device XDNA0,Vulkan0 --tensor-split 0,1 "
WRONG = ("--override-kv", "gemma3n.attention.sliding_window=int:2")


def ignore(_):
    pass


@pytest.fixture
def zest(llama_server, tmp_path, monkeypatch):
    """The stand-in, on a machine whose drivers show no counters."""
    monkeypatch.setattr(devices, "SYS", tmp_path)
    return lay_out(tmp_path / "zest", llama_server)


def last_flags(zest):
    return zest.with_name("flags").read_text()


def test_a_launcher_is_told_from_a_server_under_any_name(zest, llama_server, tmp_path):
    (link := tmp_path / "link").symlink_to(zest)
    (renamed := zest.with_name("llama-server-hip")).write_text(
        f'#!/bin/sh\nexec {llama_server} "$@"'
    )
    renamed.chmod(0o755)
    programs = (zest, link, renamed, zest.with_name("llama-server"), llama_server)
    assert list(map(launcher.is_launcher, programs)) == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("tokens", "size"), [(1031, None), (1032, 1024), (2055, 1024), (2056, 2048)]
)
def test_a_prompt_too_short_to_engage_it_is_warned_of(zest, llama_server, tokens, size):
    warnings = tuning.warnings_of_launchers([str(llama_server), str(zest)], tokens)
    assert launcher.micro_batch_for(tokens) == size
    assert [warning.split()[0] for warning in warnings] == ([] if size else [str(zest)])


def test_the_npu_is_left_out_beside_any_gpu_but_the_first():
    listing = "Available devices:\n  XDNA0: NPU\n  Vulkan0: RX 7700S\n  Vulkan1: Radeon 890M\n"
    assert [bool(launcher.why_no_npu(listing, gpu)) for gpu in ("Vulkan0", "Vulkan1")] == [0, 1]


def test_a_launcher_is_right_only_if_its_answers_with_the_npu_are(
    zest, weights, llama_server, tmp_path, monkeypatch
):
    examiner = Examiner(weights, SHORT, IGPU_ADDRESS, ignore)

    def tried(program, settings=ENGAGING):
        trial = examiner(Candidate(str(program), settings), NEVER)
        return f"{trial.outcome}: {trial.detail}"

    assert tried(zest).startswith("right: 26/26 layers on Radeon, sharing prompts of 1,032")
    assert WITH_NPU in last_flags(zest)
    wrong = lay_out(tmp_path / "wrong", llama_server, flags_with_npu=WRONG)
    assert tried(wrong).startswith("wrong")
    assert tried(wrong, Settings()) == "right: 26/26 layers on Radeon"
    monkeypatch.setattr(devices, "SYS", BusyMachine(tmp_path / "machine").sysfs.root)
    assert tried(zest) == "failed: the launcher did not use the NPU: it does not hold the NPU open"
    zest.with_name("obstacle").write_text("no NPU found")
    assert tried(zest) == "failed: the launcher cannot use the NPU: no NPU found"


def deployment_of(weights, program):
    room = Room(system=8 << 30, igpu=8 << 30, carve_out=0)
    return Deployment(weights, program, Profile(), PLATFORM, room, IGPU_ADDRESS, pytest.fail)


def test_serve_starts_a_kept_launcher_and_stays_on_the_igpu_without_the_npu(
    home, zest, weights, llama_server
):
    path = results.store(PLATFORM, "", weights.fingerprint(), zest, ENGAGING, 0.2)
    assert results.read_result(path).runtime.build != "unknown"
    given = (deployment_of(weights, llama_server), ServiceChoice(context=256), None, False, ignore)
    with serving.serve_privately(*given) as served:
        assert (served.device, WITH_NPU in last_flags(zest)) == ("igpu", True)
        assert "--ubatch-size 1024" in last_flags(zest)
    zest.with_name("obstacle").write_text("no NPU found")
    with serving.serve_privately(*given) as served:
        assert (served.device, "--device Vulkan0 " in last_flags(zest)) == ("igpu", True)
        assert served.server.placement.endswith("without the NPU: no NPU found")


@pytest.mark.slow
def test_tune_keeps_a_launcher_that_alone_is_right_and_bench_starts_it(
    home, zest, weights, llama_server, tmp_path, monkeypatch
):
    default = tmp_path / "llama-server"
    default.write_text(f'#!/bin/sh\nexec {zest.with_name("llama-server")} "$@" {" ".join(WRONG)}')
    default.chmod(0o755)
    monkeypatch.setattr(tuning, "axes_for", lambda *_: {})
    tuner = tuning.Tuner(weights, Workload(1032, 2, 2), IGPU_ADDRESS, None, ignore, ignore)
    report = tuner.run([str(default), str(zest)], Settings(), budget=3000)
    assert (report.winner, report.request_prompt_tokens) == (Candidate(str(zest), ENGAGING), 1032)

    tuning.store_winner(report, PLATFORM, weights)
    program, settings, *_ = deployment_of(weights, Path(default)).for_bench(SHORT.context)
    bench = Bench(program, weights, settings, SHORT, IGPU_ADDRESS, None, ignore, ignore)
    assert [one.status for one in bench.run(["cpu", "igpu"], 100e9).results] == ["measured"] * 2
    assert WITH_NPU in last_flags(zest)
