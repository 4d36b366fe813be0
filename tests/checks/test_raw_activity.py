"""The raw counters and sensors in a hardware report."""

import os
import time

from gemma3n_setup.checks import raw_activity
from gemma3n_setup.checks.bug_report.saving import for_sharing
from gemma3n_setup.checks.hardware_trial import HardwareTrial
from gemma3n_setup.common.activity import amdxdna, fdinfo, gpu_metrics
from tests.busy_machine import GPU_NODE, NPU_NODE, BusyMachine, amdgpu_fdinfo, amdxdna_fdinfo
from tests.machines import ready


def test_readings_at_rest_and_at_work_can_be_parsed_from_a_redacted_report(tmp_path, monkeypatch):
    busy, trial = BusyMachine(tmp_path).install(monkeypatch.setattr), HardwareTrial("2026-01-02")
    busy.start(os.getpid())
    busy.start(7, "firefox")
    busy.hold(7, GPU_NODE, amdgpu_fdinfo(99))
    busy.start(8, parent=os.getpid())
    busy.sysfs.set_npu_asleep(True)
    with raw_activity.recording(trial.activity):
        busy.set_driver((8, 1, 40), sensors=(1500, [80]))
        busy.sysfs.set_npu_asleep(False)
        busy.hold(8, GPU_NODE, amdgpu_fdinfo(2, 500) + "drm-client-name:\tdiary\n", descriptor=6)
        busy.hold(8, NPU_NODE, amdxdna_fdinfo(1))
        while not busy.queries:
            time.sleep(0.01)
    machine = ready()
    machine.snapshot.hardware_report = trial
    rest, npu, igpu = sorted(
        for_sharing(machine.diagnosis(), {}).hardware_report.activity,
        key=lambda one: ("at-rest", "npu-at-work", "igpu-at-work").index(one.moment),
    )

    assert rest.values["npu/error"] == "the NPU is asleep"
    assert rest.values["igpu/hwmon/hwmon3/power1_average"] == "15000000"
    assert gpu_metrics.parse(bytes.fromhex(rest.hex["igpu/gpu_metrics"])).socket_watts == 15
    told = amdxdna.Reading(
        (0, 10), *(bytes.fromhex(npu.hex[f"npu/{name}"]) for name in ("contexts", "sensors"))
    )
    assert (told.contexts[0].completions, told.watts) == (40, 1.5)
    (text,) = igpu.fdinfo
    assert fdinfo.parse(text) == fdinfo.parse(amdgpu_fdinfo(2, 500))
    assert "diary" not in text
