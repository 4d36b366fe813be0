"""The readers of /proc and of amdxdna, and the grade that the witness gives from them."""

import fcntl
import os
import subprocess
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemma3n_setup.common.activity import amdxdna, devices, fdinfo, processes
from gemma3n_setup.common.activity.witness import Testimony, Witness
from tests.busy_machine import (
    GPU_NODE,
    NPU_NODE,
    STRANGER,
    BusyMachine,
    amdgpu_fdinfo,
    amdxdna_fdinfo,
)
from tests.chips import IGPU_ADDRESS, NPU_ADDRESS

SERVER, OTHER = 700, 800


@pytest.fixture
def busy(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    machine = BusyMachine(tmp_path).install(monkeypatch.setattr)
    machine.start(SERVER)
    return machine


def watching(device, pid=SERVER):
    return Witness(device, lambda: {pid})


def test_a_real_family_is_found_with_its_open_files():
    with subprocess.Popen(
        ["sh", "-c", "sleep 60 & echo $!; read _; kill $!"], stdin=-1, stdout=-1
    ) as shell:
        grandchild = int(shell.stdout.readline())
        assert {shell.pid, grandchild} <= processes.family_of(os.getpid())
        assert os.getpid() not in processes.family_of(shell.pid)
        assert (processes.owner_of(shell.pid), processes.open_nodes(shell.pid)) == (
            os.geteuid(),
            {},
        )
    assert processes.family_of(shell.pid) == set()


def test_a_name_with_brackets_does_not_hide_a_child(busy):
    busy.start(701, name="a) S 1 (b", parent=SERVER)
    busy.start(702, parent=701)
    assert processes.family_of(SERVER) == {SERVER, 701, 702}


@pytest.mark.parametrize("unit", ["lemond", "lemond.service"])
def test_a_unit_has_its_subgroups_and_no_namesake(busy, unit):
    for pid, group in enumerate(["lemond.service", "lemond.service/flm", "my-lemond.service"], 10):
        busy.start(pid, unit=group)
    assert processes.in_unit(unit) == {10, 11}


def test_fdinfo_gives_time_and_memory():
    both_engines = amdgpu_fdinfo(7, 500) + "drm-engine-gfx:\t20 ns\ndrm-engine-dec:\t9000 ns\n"
    assert fdinfo.parse(both_engines) == fdinfo.Client("amdgpu", IGPU_ADDRESS, "7", 520, 3 << 20)
    npu = fdinfo.parse(amdxdna_fdinfo(3))
    assert (npu.address, npu.engine_ns, npu.memory_bytes) == (NPU_ADDRESS, None, 64 << 20)
    assert fdinfo.parse(amdxdna_fdinfo(3) + "drm-engine-npu-amdxdna:\t12 ns\n").engine_ns == 12


@given(st.text())
def test_a_strange_line_of_fdinfo_loses_no_client(value):
    assert fdinfo.parse(f"{amdgpu_fdinfo(7)}drm-engine-gfx:\t{value}\n").id == "7"


@pytest.mark.parametrize(
    ("interface", "has_arrays", "asked"),
    [
        ((0, 0), False, ["0x47 5"]),
        ((0, 6), True, ["0x4a 0"]),
        ((1, 0), False, ["0x4a 0", "0x47 5"]),
    ],
)
def test_each_interface_lists_the_contexts(busy, interface, has_arrays, asked):
    busy.set_driver((SERVER, 1, 535), (OTHER, 1, 0), interface=interface, has_arrays=has_arrays)
    assert amdxdna.read(devices.find_npu()).contexts == [
        (1, 0, 8, SERVER, 536, 535),
        (1, 0, 8, OTHER, 1, 0),
    ]
    assert busy.queries[1:] == asked


def test_sensors_are_scaled_and_their_absence_is_no_failure(busy):
    npu = devices.find_npu()
    busy.set_driver((SERVER, 1, 5), sensors=(1250, [90, 0, 0xFFFFFFFF]))
    reading = amdxdna.read(npu, everything=True)
    assert (reading.watts, reading.column_loads, reading.memory) == (
        1.25,
        [90, 0],
        {SERVER: 96 << 20},
    )
    busy.set_driver((SERVER, 1, 5))
    reading = amdxdna.read(npu, everything=True)
    assert (reading.watts, reading.sensors_errno, len(reading.contexts)) == (None, 19, 1)


def test_an_old_driver_is_not_asked_what_it_would_log_as_an_error(busy):
    busy.set_driver((SERVER, 1, 5), interface=(0, 6))
    amdxdna.read(devices.find_npu(), everything=True)
    assert busy.queries == ["0x0 0", "0x4a 0"]


def test_a_sleeping_npu_is_not_asked(busy):
    busy.sysfs.set_npu_asleep(True)
    with pytest.raises(amdxdna.Asleep):
        amdxdna.read(devices.find_npu())
    assert busy.queries == []


def test_a_hung_driver_is_given_up(busy, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(amdxdna, "ANSWER_SECONDS", 0.05)
    monkeypatch.setattr(fcntl, "ioctl", lambda *call: released.wait() and busy.ioctl(*call))
    with pytest.raises(amdxdna.Unreadable, match="no answer"):
        amdxdna.read(devices.find_npu())
    released.set()
    with amdxdna._asking:
        pass


def test_the_igpu_is_told_from_a_discrete_card(busy):
    card = busy.sysfs.pci_device("0000:03:00.0", (0x1002, 0x7480, 0, 0x030000), "amdgpu", None)
    busy.sysfs.node(card, "drm", "dri/renderD127", 226, 127)
    busy.sysfs.put(card, mem_busy_percent=0)
    assert devices.find_igpu().address == IGPU_ADDRESS
    assert devices.find_igpu("0000:03:00.0").node.name == "renderD127"


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (
            [(SERVER, 1, 600), (SERVER, 2, 35), (OTHER, 1, 99)],
            ("proven", "its NPU completions rose by 535"),
        ),
        ([(SERVER, 1, 3)], ("proven", "its NPU completions rose by 3")),
        ([(SERVER, 1, 100), (OTHER, 1, 99)], ("not-used", "its NPU completions did not rise")),
        ([(OTHER, 1, 99)], ("not-used", "it holds no NPU context")),
    ],
)
def test_only_its_own_completions_prove_npu_work(busy, after, expected):
    busy.hold(SERVER, NPU_NODE)
    busy.set_driver((SERVER, 1, 100), (OTHER, 1, 0))
    witness = watching("npu")
    busy.set_driver(*after)
    assert witness.testimony() == Testimony(*expected)


@pytest.mark.parametrize("device", ["npu", "igpu"])
def test_a_process_that_holds_no_device_has_not_used_it(busy, device):
    assert watching(device).testimony().grade == "not-used"
    assert busy.queries == []


@pytest.mark.parametrize("device", ["npu", "igpu"])
def test_what_cannot_be_seen_is_unknown(busy, device):
    busy.start(OTHER, uid=STRANGER)
    busy.start(900, state="Z")
    assert [watching(device, pid).testimony().grade for pid in (OTHER, 900, 901)] == ["unknown"] * 3
    assert Witness(device, lambda: {SERVER}, "0000:99:00.0").testimony().grade == "unknown"


def test_a_strangers_npu_work_is_proven_where_the_driver_lists_it(busy):
    busy.start(OTHER, uid=STRANGER)
    witness = watching("npu", OTHER)
    busy.set_driver((OTHER, 1, 4))
    assert witness.testimony().grade == "proven"


def test_npu_counters_are_unknown_in_a_container_or_without_the_node(busy):
    busy.hold(SERVER, NPU_NODE)
    witness = watching("npu")
    busy.set_driver((SERVER, 1, 4))  # the host's pid of another process
    (busy.proc / "self/ns/pid").unlink()
    (busy.proc / "self/ns/pid").symlink_to("pid:[4026532201]")
    assert witness.testimony() == Testimony(
        "unknown", "a container cannot tell whose the NPU's counters are"
    )
    (busy.root / "dev/accel/accel0").unlink()
    assert "cannot be asked" in watching("npu").testimony().detail


@pytest.fixture
def beside_a_sleeping_npu(busy):
    busy.hold(SERVER, NPU_NODE)
    busy.set_driver((SERVER, 1, 100))
    busy.sysfs.set_npu_asleep(True)
    return watching("npu")


def test_an_npu_that_slept_throughout_was_not_used(busy, beside_a_sleeping_npu):
    assert beside_a_sleeping_npu.testimony() == Testimony("not-used", "the NPU slept throughout")
    assert busy.queries == []


def test_an_npu_that_woke_and_slept_again_is_unknown(busy, beside_a_sleeping_npu):
    busy.sysfs.put(f"bus/pci/devices/{NPU_ADDRESS}/power", runtime_active_time=11000)
    assert beside_a_sleeping_npu.testimony() == Testimony("unknown", "the NPU is asleep")


@pytest.mark.parametrize(("completions", "grade"), [(107, "proven"), (100, "likely")])
def test_counting_starts_when_the_work_wakes_the_npu(
    busy, beside_a_sleeping_npu, completions, grade
):
    busy.sysfs.set_npu_asleep(False)
    while beside_a_sleeping_npu._counters.before is None:
        time.sleep(0.01)
    busy.set_driver((SERVER, 1, completions))
    assert beside_a_sleeping_npu.testimony().grade == grade


def test_igpu_time_proves_work_and_a_shared_client_counts_once(busy):
    busy.hold(SERVER, GPU_NODE, amdgpu_fdinfo(7))
    witness = watching("igpu")
    busy.hold(SERVER, GPU_NODE, amdgpu_fdinfo(8, 9 * 10**9, address="0000:03:00.0"), descriptor=9)
    assert witness.testimony() == Testimony("not-used", "its iGPU time did not rise")
    for descriptor in (5, 6):
        busy.hold(SERVER, GPU_NODE, amdgpu_fdinfo(7, 12_500_000), descriptor)
    assert witness.testimony() == Testimony("proven", "its iGPU time rose by 12.5 ms")


@pytest.mark.parametrize(("setting", "grade"), [("-1", "not-used"), ("1", "unknown")])
def test_with_user_mode_queues_still_counters_prove_nothing(busy, setting, grade):
    (parameters := devices.SYS / "module/amdgpu/parameters").mkdir(parents=True, exist_ok=True)
    (parameters / "user_queue").write_text(setting)
    busy.hold(SERVER, GPU_NODE, amdgpu_fdinfo(7))
    assert watching("igpu").testimony().grade == grade


@pytest.mark.parametrize("node", ["/dev/kfd", GPU_NODE], ids=["rocm", "no-counters"])
@pytest.mark.parametrize(("load", "grade"), [(80, "likely"), (5, "unknown")])
def test_igpu_work_that_is_not_timed_is_never_called_unused(busy, node, load, grade):
    busy.hold(SERVER, GPU_NODE, amdgpu_fdinfo(7))
    busy.hold(SERVER, node, descriptor=6)
    busy.set_igpu(gpu_busy_percent=2)
    witness = watching("igpu")
    busy.set_igpu(gpu_busy_percent=load)
    assert witness.testimony().grade == grade
