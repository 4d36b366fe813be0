"""A container runs its host's Linux kernel, so setup gives it neither a kernel nor a reboot."""

import re

import pytest

from tests.lab.commands import STATE

pytestmark = pytest.mark.lab
BOOT_FILES = "sudo find /boot /etc/default/grub.d /etc/grub.d -type f -exec sha256sum {} + | sort"


def needed(plan):
    return [step for step in plan["steps"] if step["state"] == "needed"]


def test_a_container_is_planned_no_kernel_and_no_reboot(journey):
    assert {"kernel", "boot_trial"} <= {step["id"] for step in needed(journey.fresh_plan)}
    steps = needed(journey.containers_plan)
    assert [step["id"] for step in steps if step["id"] in ("kernel", "boot_trial")] == []
    assert [step["id"] for step in steps if step["reboot"]] == []


@pytest.mark.slow
def test_a_container_neither_arms_a_newer_kernel_nor_reboots(machine):
    machine.is_container = True
    machine.reboot_into("6.")
    boot, files = machine.boot_id(), machine.ssh(BOOT_FILES).stdout
    ending = machine.tool("setup --yes --reboot now", status=3)
    assert not ending["rebooting"]
    assert (machine.boot_id(), machine.ssh(BOOT_FILES).stdout) == (boot, files)
    assert re.findall(r"resume\.(?:json|service)", machine.ssh(STATE).stdout) == []
