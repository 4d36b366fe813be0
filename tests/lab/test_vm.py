"""One command under QEMU. Its disk is copied at the reboot, and goes on in two ways."""

import json

import pytest

from tests.lab.commands import DEFAULT_KERNEL
from tests.lab.disk import scratch_disk
from tests.lab.vm import BOOT_SECONDS, Emulator, make_image, on_image

pytestmark = pytest.mark.vm
NPU_CHECKS = [
    "npu",
    "kernel",
    "iommu",
    "firmware",
    "driver",
    "npu-access",
    "memlock",
    "xrt",
    "pyxrt",
]
RESULT_SECONDS = 1500
LEFTOVERS = (
    "find /etc/systemd /etc/grub.d /etc/default"
    " -name '*gemma3n-setup*' ! -name '*.conf' ! -name '*-guard.*'"
)


@pytest.fixture(scope="module")
def emulator():
    with scratch_disk() as disk:
        yield Emulator(disk)


@pytest.fixture(scope="module")
def at_the_reboot(emulator):
    image = emulator.folder / "disk.raw"
    make_image(image)
    with emulator.boot(image, "-no-reboot") as (guest, qemu):
        assert guest.ssh("uname -r").stdout.startswith("6.12.")
        assert guest.ssh("ulimit -l").stdout == "8192\n"
        command = "./gemma3n-setup setup --yes --reboot now --profile performance"
        setup = guest.ssh(command, check=False, timeout=5400)
        assert (setup.returncode, "Rebooting" in setup.stdout) == (3, True), (
            setup.stdout + setup.stderr
        )
        qemu.wait(BOOT_SECONDS)
    return image


def test_one_command_leads_from_the_old_kernel_to_the_doctors_result(emulator, at_the_reboot):
    with emulator.boot(emulator.copy(at_the_reboot, "sound.raw")) as (guest, _):
        report = guest.unattended_result(RESULT_SECONDS, pause=20)["doctor"]
        checks = {check["id"]: check for check in report["checks"]}
        assert {name: checks[name]["status"] for name in NPU_CHECKS} == dict.fromkeys(
            NPU_CHECKS, "pass"
        )
        assert report["root_causes"] == ["igpu-missing"]
        npu = report["hardware"]["npu"]
        assert (npu["rows"], npu["columns"], npu["firmware"]) == (4, 8, "1.1.2.64")

        assert guest.ssh("uname -r").stdout.startswith("7.")
        assert guest.ssh(DEFAULT_KERNEL).stdout == "vmlinuz-7\n"
        assert guest.ssh("ls /boot/vmlinuz-6.12.*").stdout
        assert [path for path in guest.ssh(LEFTOVERS).stdout.split() if "power" not in path] == []
        driver = guest.ssh("readlink /sys/class/accel/accel0/device/driver").stdout
        assert driver.endswith("/amdxdna\n")
        limits = "ulimit -l; sudo systemd-run --pipe --quiet bash -c 'ulimit -l'"
        limits += "; awk '/locked/ { print $4 }' /proc/$(pgrep -xu lab systemd)/limits"
        assert guest.ssh(limits).stdout.split() == ["unlimited"] * 3
        assert checks["tuning"]["summary"] == "the NPU's power mode is performance"


def test_a_corrupt_initramfs_ends_on_the_old_kernel_and_the_doctor_says_why(
    emulator, at_the_reboot
):
    image = emulator.copy(at_the_reboot, "corrupt.raw")
    kernel = json.loads(on_image(image, "cat /var/lib/gemma3n-setup/boot-trial.json"))["kernel"]
    on_image(image, f"zap_block -f /boot/initrd.img-{kernel} -p 85 0")
    with emulator.boot(image) as (guest, _):
        ending = guest.unattended_result(RESULT_SECONDS, pause=20)
        assert "Kernel panic" in emulator.console()
        assert guest.ssh("uname -r").stdout.startswith("6.12.")
        assert guest.ssh(DEFAULT_KERNEL).stdout == "vmlinuz-6\n"
        assert (ending["outcome"], ending["rebooting"]) == ("waiting", False)
        assert ending["doctor"]["root_causes"][0] == "kernel-boot-failed"
        check = next(check for check in ending["doctor"]["checks"] if check["id"] == "kernel")
        assert check["evidence"] == [
            f"/boot/initrd.img-{kernel} has changed since setup verified it"
        ]

        # The broken kernel stays, so undo must not make it the default.
        guest.tool("undo --yes")
        assert guest.ssh(DEFAULT_KERNEL).stdout == "vmlinuz-6\n"
