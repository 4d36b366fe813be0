"""The smoke inference's grades. The real llama.cpp runs on the CPU, beside an iGPU that is a folder."""

import subprocess
import sys

import pytest

from gemma3n_setup.checks.bug_report.saving import for_sharing
from gemma3n_setup.checks.metrics import as_metrics
from gemma3n_setup.cli.console import plain_console
from gemma3n_setup.cli.render.smoke import draw_smoke
from gemma3n_setup.common.activity import devices
from gemma3n_setup.inference.llama_cpp import llama_server as server_module
from gemma3n_setup.inference.llama_cpp.llama_server import running
from gemma3n_setup.inference.smoke.ran_there import llama_cpp_under
from gemma3n_setup.inference.smoke.report import RanThere
from gemma3n_setup.inference.smoke.stages import Accelerators, run_smoke
from tests.busy_machine import BusyMachine
from tests.chips import IGPU_ADDRESS
from tests.machines import ready


def test_right_answers_from_the_cpu_fail_a_stage_on_the_igpu(
    one_thread_server, tmp_path, monkeypatch
):
    monkeypatch.setattr(devices, "SYS", BusyMachine(tmp_path).sysfs.root)
    monkeypatch.setattr(server_module, "running", lambda launch, _: running(launch, None))
    report = run_smoke(one_thread_server, Accelerators("", IGPU_ADDRESS, None))
    graded = {one.name: (one.ran_there.grade, one.cause) for one in report.stages if one.ran_there}
    assert graded == dict.fromkeys(("handoff", "prompt"), ("not-used", "smoke-not-on-device"))
    machine = ready()
    machine.snapshot.smoke = report
    assert machine.report().root_causes == ["smoke-not-on-device"]


def test_a_wrapper_whose_server_runs_elsewhere_is_not_judged():
    with subprocess.Popen(
        [sys.executable, "-c", "input()", "llama-server"], stdin=subprocess.PIPE
    ) as wrapper:
        assert llama_cpp_under(wrapper.pid) == set()
        wrapper.communicate(b"\n")


@pytest.mark.parametrize("grade", ["proven", "likely", "unknown"])
def test_any_other_grade_is_shown_and_is_no_fault(grade):
    machine = ready()
    machine.snapshot.smoke.stages[0].ran_there = RanThere(grade, "its reason")
    shared = for_sharing(machine.diagnosis(), {grade: "host"})
    assert (shared.findings.verdict, shared.smoke.stages[0].ran_there.grade) == ("ready", grade)
    assert f'{{device="npu",grade="{grade}",stage="prefill"}} 1' in as_metrics(
        machine.report(), shared
    )
    console = plain_console(width=200, record=True)
    console.print(draw_smoke(shared.smoke))
    text = console.export_text()
    assert [word for word in ("Ran there", grade, "its reason") if word not in text] == []
