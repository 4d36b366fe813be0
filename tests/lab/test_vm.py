import json

import pytest

from tests.lab.vm import BOOT_SECONDS, virtual_machine

NPU_CHECKS = (
    "npu",
    "kernel",
    "iommu",
    "firmware",
    "driver",
    "npu-access",
    "memlock",
    "xrt",
    "pyxrt",
)


@pytest.mark.vm
def test_setup_brings_up_the_real_driver_and_raises_the_real_memlock():
    with virtual_machine() as guest:
        assert guest.ssh("uname -r").stdout.startswith("6.12.")
        assert guest.ssh("ulimit -l").stdout == "8192\n"

        setup = guest.ssh(
            "./gemma3n-setup setup --profile minimal --yes", check=False, timeout=5400
        )
        assert setup.returncode == 3, setup.stdout + setup.stderr
        guest.reboot(BOOT_SECONDS)

        assert guest.ssh("uname -r").stdout.startswith("7.")
        assert guest.ssh("ls /boot/vmlinuz-6.12.*").stdout
        assert guest.ssh("readlink /sys/class/accel/accel0/device/driver").stdout.endswith(
            "/amdxdna\n"
        )
        limits = "ulimit -l; sudo systemd-run --pipe --quiet bash -c 'ulimit -l'"
        limits += "; awk '/locked/ { print $4 }' /proc/$(pgrep -xu lab systemd)/limits"
        assert guest.ssh(limits).stdout.split() == ["unlimited"] * 3

        report = json.loads(guest.ssh("./gemma3n-setup doctor --json", check=False).stdout)
        statuses = {check["id"]: check["status"] for check in report["checks"]}
        assert {name: statuses[name] for name in NPU_CHECKS} == dict.fromkeys(NPU_CHECKS, "pass")
        assert report["root_causes"] == ["igpu-missing"]
        npu = report["hardware"]["npu"]
        assert (npu["rows"], npu["columns"], npu["firmware"]) == (4, 8, "1.1.2.64")
