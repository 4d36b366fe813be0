"""Each fault fails its own stage, and the run ends by itself."""

import json

import pytest

from tests.lab.commands import USERS_PYTHON
from tests.lab.igpu import MISCOMPUTING

pytestmark = pytest.mark.lab

# With one token changed, the real server accepts the slot file and quietly redoes the rest.
FORGETFUL_SMOKE = """
import sys
sys.path.append("src")
from gemma3n_setup.cli.main import main
from gemma3n_setup.inference.llama_cpp import slot_file
encode = slot_file.encode
slot_file.encode = lambda tokens, *rest: encode([*tokens[:-3], 7, *tokens[-2:]], *rest)
main()
"""


def results(smoke):
    return [stage["status"] for stage in smoke["stages"]]


@pytest.mark.parametrize(
    ("fault", "cause", "words"),
    [
        ("wrong", "npu-wrong-result", "product 1 "),
        ("timeout", "npu-not-responding", "timed out"),
        pytest.param("hang", "npu-not-responding", "hung", marks=pytest.mark.slow),
    ],
)
def test_an_npu_fault_fails_prefill_alone(machine, fault, cause, words):
    machine.set_npu_fault(fault)
    report = machine.tool("doctor", status=1, prefix="timeout 600")
    assert report["root_causes"] == [cause]
    assert results(report["smoke"]) == ["fail", "pass", "pass", "pass", "pass"]
    assert words in report["smoke"]["stages"][0]["detail"]
    assert machine.ssh("pgrep -f 'llama-serve[r]|pyxr[t]'", check=False).stdout == ""


def test_an_igpu_that_miscomputes_only_prompts_is_not_ready(machine):
    report = machine.tool("doctor", status=1, prefix=MISCOMPUTING)
    assert (report["verdict"], report["root_causes"]) == ("not-ready", ["decode-wrong-result"])
    assert results(report["smoke"]) == ["pass", "pass", "pass", "pass", "fail"]


@pytest.mark.parametrize("forced", ["", "GGML_VK_VISIBLE_DEVICES=0"])
def test_plain_llvmpipe_fails_load(machine, forced):
    smoke = machine.tool("smoke", status=1, prefix=f"LAB_PLAIN_LLVMPIPE=1 {forced} timeout 180")
    assert results(smoke) == ["pass", "fail", "not-run", "not-run", "not-run"]
    assert "no Vulkan GPU at 0000:c4:00.0" in smoke["stages"][1]["detail"]


@pytest.mark.slow
def test_a_cache_that_llama_cpp_ignores_fails_handoff(machine):
    done = machine.ssh(
        f"timeout 600 {USERS_PYTHON} - smoke --json", stdin=FORGETFUL_SMOKE, check=False
    )
    smoke = json.loads(done.stdout)
    assert results(smoke) == ["pass", "pass", "fail", "not-run", "pass"]
    assert "ignored the handed-over cache" in smoke["stages"][2]["detail"]


@pytest.mark.slow
def test_the_real_xrt_fails_as_the_doctor_says_when_memlock_is_low(machine):
    report = machine.tool("doctor", status=1, prefix="ulimit -l 8192;")
    assert report["root_causes"] == ["memlock-not-inherited"]
    smoke = machine.tool("smoke", status=1, prefix="ulimit -l 8192;")
    assert "err=-11" in smoke["stages"][0]["detail"]
