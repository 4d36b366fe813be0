"""bench and tune on the simulated NPU and iGPU, whose socket always shows the same power."""

import pytest

from tests import stand_in_launcher
from tests.fastflowlm import release

pytestmark = [pytest.mark.lab, pytest.mark.slow]
BRIEF = "--model tiny --decode-tokens 2 --repeats 2"
WITH_FLM = "PATH=$HOME/flm:$PATH"


def test_bench_proves_each_route_and_catches_an_flm_that_leaves_the_npu(machine):
    root = machine.disk.root
    xrt, kernel = root / "usr/lib/x86_64-linux-gnu", machine.parts / "kernels/npu2"
    release.lay_out(root / "home/lab/flm", xrt, kernel)
    release.put_model(root / "home/lab/.config/flm")
    machine.ssh("sudo chown -R lab: ~/flm ~/.config")
    command = f"bench {BRIEF} --prompt-tokens 40 --energy-seconds 1"

    report = machine.tool(command, prefix=WITH_FLM)
    _, _, handed_over, npu = report["results"]
    assert [one["status"] for one in report["results"]] == ["measured"] * 4
    assert (npu["ran_there"], "NPU completions rose" in handed_over["counters"]) == ("proven", True)
    phases = [
        one[f"{phase}_energy"] for one in report["results"] for phase in ("prefill", "decode")
    ]
    assert [phase["watts"]["median"] for phase in phases] == [pytest.approx(15)] * 8

    machine.ssh("echo cpu >~/.config/flm/fault")
    (npu,) = machine.tool(f"{command} --device npu", prefix=WITH_FLM, status=1)["results"]
    assert (npu["status"], npu["decode_tokens_per_second"]) == ("failed", None)
    assert "completions did not rise" in npu["detail"]


def test_tune_for_energy_refuses_a_launcher_that_only_claims_the_npu(machine):
    real = machine.ssh("ls /opt/gemma3n-setup/runtime/*/bin/llama-server").stdout.split()[0]
    stand_in_launcher.lay_out(machine.disk.root / "srv/zest", real, pretends_gpu=False)
    machine.ssh("sudo chown -R lab: /srv/zest")
    tried = "--try /srv/zest/zest --prompt-tokens 1032 --goal energy --budget 8m"
    report = machine.tool(f"tune {BRIEF} {tried}")
    default, launched, *_ = report["trials"]
    assert (default["outcome"], len(default["request_joules"])) == ("right", 2)
    assert launched["detail"] == "the launcher did not use the NPU: it does not hold the NPU open"
    assert report["winner"]["runtime"] == real
