"""The real amdxdna answers our queries. This boots its Linux kernel once, and runs no setup."""

import json
import shutil

import pytest

from tests.lab.disk import add_backports, scratch_disk
from tests.lab.parts import parts
from tests.lab.vm import Emulator, make_image

pytestmark = pytest.mark.vm
PACKAGES = "linux-image-amd64 firmware-amd-graphics libxrt-npu2 python3-xrt"
NPU = "/sys/class/accel/accel0/device"
ASK_ONCE_ASLEEP = f"""
timeout 120 sh -c 'until grep -qx suspended {NPU}/power/runtime_status; do sleep 1; done'
cat {NPU}/power/runtime_active_time
PYTHONPATH=src python3 -B -c '
from gemma3n_setup.common.activity import amdxdna, devices
try:
    amdxdna.read(devices.find_npu())
except amdxdna.Asleep:
    print("asleep")'
cat {NPU}/power/runtime_active_time
"""


def install_the_npus_stack(disk):
    add_backports(disk)
    disk.execute(f"apt-get install -y -t trixie-backports {PACKAGES}; gpasswd --add lab render")
    disk.write("/etc/security/limits.d/lab.conf", "lab - memlock unlimited\n")
    shutil.copytree(parts() / "kernels/npu2", disk.root / "opt/kernel")


@pytest.fixture(scope="module")
def guest():
    with scratch_disk() as disk:
        emulator = Emulator(disk)
        make_image(emulator.folder / "disk.raw", install_the_npus_stack)
        with emulator.boot(emulator.folder / "disk.raw") as (login, _):
            yield login


def test_the_real_driver_counts_a_workers_commands(guest):
    seen = json.loads(guest.ssh("python3 -B tests/lab/guest/count_npu_work.py /opt/kernel").stdout)
    assert seen["idle"] == ["not-used", "its NPU completions did not rise"]
    assert seen["working"] == ["proven", "its NPU completions rose by 2"]
    (context,) = seen["contexts"]
    assert (context["pid"], context["submissions"], context["completions"]) == (seen["pid"], 3, 3)
    assert seen["old_interface"] == [context]
    assert seen["after_kill"] == []
    assert seen["sensors_errno"]  # there is no amd_pmf here
    assert {client["driver"] for client in seen["clients"]} == {"amdxdna_accel_driver"}
    assert max(client["memory_bytes"] for client in seen["clients"]) == seen["memory"] >= 64 << 20
    assert "Not supported request" not in guest.ssh("sudo dmesg").stdout


def test_the_real_npu_is_left_asleep(guest):
    before, answer, after = guest.ssh(ASK_ONCE_ASLEEP).stdout.split()
    assert (answer, after) == ("asleep", before)
