"""bench and tune on the simulated NPU and iGPU, whose socket always shows the same power."""

import json

import pytest

from tests import stand_in_launcher
from tests.fastflowlm import release

pytestmark = [pytest.mark.lab, pytest.mark.slow]
BRIEF = "--model tiny --prompt-tokens 40 --decode-tokens 2 --repeats 2"
WITH_FLM = "PATH=$HOME/flm:$PATH"


def test_bench_proves_each_route_and_catches_an_flm_that_leaves_the_npu(machine):
    root = machine.disk.root
    xrt, kernel = root / "usr/lib/x86_64-linux-gnu", machine.parts / "kernels/npu2"
    release.lay_out(root / "home/lab/flm", xrt, kernel)
    release.put_model(root / "home/lab/.config/flm")
    machine.ssh("sudo chown -R lab: ~/flm ~/.config")
    command = f"bench {BRIEF} --energy-seconds 1"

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


def test_a_launcher_is_tuned_for_energy_and_then_started_on_the_igpu(machine):
    real = machine.ssh("ls /opt/gemma3n-setup/runtime/*/bin/llama-server").stdout.split()[0]
    stand_in_launcher.lay_out(machine.disk.root / "srv/zest", real, pretends_gpu=False)
    machine.ssh("sudo chown -R lab: /srv/zest")
    given = f"{BRIEF} --llama-server /srv/zest/zest"
    report = machine.tool(f"tune {given} --goal energy --budget 5m")
    default = report["trials"][0]
    assert (default["outcome"], len(default["request_joules"])) == ("right", 2)
    assert "it is tried without the NPU" in report["warnings"][0]

    # lavapipe would take many minutes over each prompt that is long enough to choose these.
    tuned = json.loads(machine.ssh(f"cat {report['stored']}").stdout)
    tuned["settings"] = {"micro_batch": 1024}
    machine.ssh(f"cat >{report['stored']}", stdin=json.dumps(tuned))
    (igpu,) = machine.tool(f"bench {given} --device igpu --energy-seconds 0")["results"]
    assert igpu["detail"].startswith("26/26 layers on AMD Radeon 890M")
    assert "--device XDNA0,Vulkan0 " in machine.ssh("cat /srv/zest/flags").stdout
