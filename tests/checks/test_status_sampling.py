"""What `status` makes of successive samples, on a clock that the test moves."""

import os
import time

import pytest

from gemma3n_setup.checks.status import holders
from gemma3n_setup.checks.status.activity import Sampler
from gemma3n_setup.checks.status.service import read_service
from tests.busy_machine import GPU_NODE, NPU_NODE, STRANGER, BusyMachine, amdgpu_fdinfo
from tests.chips import PHOENIX

AUTOSUSPEND_SECONDS = 5


@pytest.fixture
def busy(tmp_path, monkeypatch):
    machine = BusyMachine(tmp_path, PHOENIX).install(monkeypatch.setattr)
    machine.start(700)
    machine.now, sampler = 100, Sampler()
    monkeypatch.setattr(time, "monotonic", lambda: machine.now)

    def after(seconds):
        machine.now += seconds
        return sampler.sample()

    machine.sample_after = after
    return machine


def test_a_load_is_engine_time_over_real_time_and_a_shared_client_counts_once(busy):
    busy.start(1, "systemd", parent=0)
    for spent in (10**9, 25 * 10**8):
        for pid in (1, 700):
            busy.hold(pid, GPU_NODE, amdgpu_fdinfo(7, spent))
        (row,) = busy.sample_after(2).processes
    assert (row.pid, row.load_percent, row.memory_bytes) == (700, 75, 3 << 20)


def test_rocm_has_no_load_and_another_card_no_row(busy):
    busy.hold(700, GPU_NODE, amdgpu_fdinfo(7))
    busy.hold(700, "/dev/kfd", descriptor=6)
    busy.start(800)
    busy.hold(800, "/dev/dri/renderD129", amdgpu_fdinfo(8, address="0000:03:00.0"))
    busy.sample_after(0)
    assert [(row.pid, row.load_percent) for row in busy.sample_after(1).processes] == [(700, None)]


def test_a_strangers_npu_work_is_shown_from_the_drivers_list(busy):
    busy.start(800, uid=STRANGER)
    for completions in (100, 700):
        busy.set_driver((800, 1, completions), sensors=(900, [50, 100]))
        found = busy.sample_after(2)
    (row,) = found.processes
    assert (row.user, row.completions_per_second, row.memory_bytes) == ("4242", 300, 96 << 20)
    assert (found.npu.load_percent, found.npu.watts) == (75, pytest.approx(0.9))
    busy.end(800)
    assert busy.sample_after(1).processes == []


def test_watching_lets_an_idle_npu_fall_asleep(busy):
    busy.set_driver((700, 1, 100))
    asked_at, asked = [], 0
    for _ in range(12):
        busy.sample_after(1)
        if len(busy.queries) > asked:
            asked_at, asked = [*asked_at, busy.now], len(busy.queries)
    assert asked_at[2] - asked_at[1] > AUTOSUSPEND_SECONDS + 1


def test_work_that_wakes_the_npu_is_seen_at_once(busy):
    busy.set_driver((700, 1, 100))
    for is_asleep in (False, False, True):
        busy.sysfs.set_npu_asleep(is_asleep)
        busy.sample_after(1)
    busy.sysfs.set_npu_asleep(False)
    busy.set_driver((700, 1, 140))
    assert busy.sample_after(1).processes[0].completions_per_second == 40


def test_an_npu_that_cannot_be_asked_is_a_note(busy):
    busy.hold(700, NPU_NODE)
    (busy.root / "dev/accel/accel0").unlink()
    found = busy.sample_after(1)
    assert (found.processes[0].completions, found.npu.load_percent) == (None, None)
    assert found.notes[0] == "the NPU cannot be asked: No such file or directory"


def test_an_old_process_that_opens_a_device_is_found_within_a_round_and_dropped_at_once(busy):
    busy.sample_after(0)
    busy.hold(700, GPU_NODE, amdgpu_fdinfo(7))
    assert [busy.sample_after(1) for _ in range(holders.LOOKS_FOR_A_ROUND)][-1].processes
    (busy.proc / "700/fd/5").unlink()
    assert busy.sample_after(1).processes == []


def test_the_last_three_distinct_errors_are_kept_and_no_prompt(busy, monkeypatch):
    lines = [
        "error 1",
        "0.01.2 E srv: no memory",
        "error 2",
        None,
        "error in prompt: hi",
        "error 3",
        "error 2",
    ]
    monkeypatch.setenv(
        "PATH", f"{busy.install_service('failed', *enumerate(lines))}:{os.environ['PATH']}"
    )
    errors = [(error.at, error.text) for error in read_service().last_errors]
    assert errors == [(1, lines[1]), (5, "error 3"), (6, "error 2")]
    monkeypatch.setenv("PATH", "/nowhere")
    assert (read_service().state, read_service().last_errors) == ("unknown", None)
