"""Setup meets an obstacle, names it, and converges once it is gone. Either state can be undone."""

import json

import pytest

from tests.chips import STRIX_POINT
from tests.lab.footprint import assert_undo_restores
from tests.lab.machine import Machine

pytestmark = [pytest.mark.lab, pytest.mark.slow]
PACKAGES = "dpkg-query -W"
HOLD_THE_LOCK = """
sudo systemd-run --quiet --unit=updater python3 -c "import fcntl, time
lock = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(lock, fcntl.LOCK_EX); time.sleep({})"
sleep 1
"""
# Runs a command once setup has said whom it waits for, and ends as setup does.
WHILE_WAITING = """
rm -f /tmp/said; ./gemma3n-setup setup --yes --json 2>/tmp/said &
until grep -qs 'held by python3' /tmp/said; do kill -0 $!; sleep 0.2; done; sleep 3
{}; wait $!
"""
# The cause, a part of the evidence, how to put the obstacle there, and how to clear it.
OBSTACLES = {
    "disk-full-beforehand": (
        "a disk is full",
        "Not enough space for /var/cache/apt/archives",
        "sudo mount -t tmpfs -o size=20m full /var/cache/apt/archives",
        "sudo umount /var/cache/apt/archives",
    ),
    "disk-fills-during-dpkg": (
        "a disk is full",
        "No space left on device",
        "sudo mount --mkdir -t tmpfs -o size=4k full /usr/share/vulkan",
        "sudo umount /usr/share/vulkan",
    ),
    "repository-lost": (
        "a download failed",
        "amdrocm-blas",
        "sudo mount -t tmpfs gone /lab/parts/repositories/rocm/pool",
        "sudo umount /lab/parts/repositories/rocm/pool",
    ),
    "package-held": (
        "a package that has to change is held",
        "mesa-vulkan-drivers",
        "sudo apt-mark hold mesa-vulkan-drivers",
        "sudo apt-mark unhold mesa-vulkan-drivers",
    ),
    "battery-low": (
        "the battery is low",
        "at 12%",
        """sudo mount -t tmpfs battery /sys/class; sudo cp -a /lab/state/sys/class/. /sys/class
        sudo mkdir -p /sys/class/power_supply/BAT0; cd /sys/class/power_supply/BAT0
        sudo sh -c 'echo Battery >type; echo Discharging >status; echo 12 >capacity'""",
        "echo Charging | sudo tee /sys/class/power_supply/BAT0/status",
    ),
}


@pytest.fixture
def incomplete(machine):
    machine.ssh("sudo dpkg --purge mesa-vulkan-drivers amdrocm-blas10.0-gfx1150")
    return machine


@pytest.mark.parametrize("name", OBSTACLES)
def test_setup_names_the_obstacle_and_converges_without_it(journey, incomplete, name):
    machine, (cause, evidence, placing, clearing) = incomplete, OBSTACLES[name]
    machine.ssh(placing)
    packages = machine.ssh(PACKAGES).stdout
    ending = machine.tool("setup --yes", status=1)
    failure = ending["failure"]
    assert (failure["cause"], evidence in failure["evidence"]) == (cause, True), failure
    if name == "repository-lost":  # ROCm is optional, so the rest goes on
        assert (failure["optional_step"], ending["doctor"]["verdict"]) == ("rocm", "ready")
    elif name != "disk-fills-during-dpkg":
        assert machine.ssh(PACKAGES).stdout == packages

    machine.ssh(clearing)
    assert machine.tool("setup --yes")["doctor"]["verdict"] == "ready"
    assert_undo_restores(machine, journey.footprint)


def test_a_run_that_filled_the_disk_can_be_undone_as_it_is(journey, incomplete):
    _, _, placing, clearing = OBSTACLES["disk-fills-during-dpkg"]
    incomplete.ssh(placing)
    incomplete.tool("setup --yes", status=1)
    incomplete.ssh(clearing)
    assert_undo_restores(incomplete, journey.footprint)


def test_a_lock_is_named_and_waited_for_and_ctrl_c_ends_the_wait(incomplete):
    machine = incomplete
    machine.ssh(HOLD_THE_LOCK.format(3000))
    packages = machine.ssh(PACKAGES).stdout
    stopped = machine.ssh(
        WHILE_WAITING.format("sudo pkill -INT -f 'internal c[o]nverge'"), check=False
    )
    assert stopped.returncode == 130, stopped.stdout + stopped.stderr
    assert machine.ssh(PACKAGES).stdout == packages

    released = machine.ssh(WHILE_WAITING.format("sudo systemctl stop updater"))
    assert json.loads(released.stdout)["doctor"]["verdict"] == "ready"


def test_a_full_boot_partition_stops_the_kernel_before_it_is_fetched():
    with Machine(STRIX_POINT) as machine:
        machine.ssh(
            """sudo cp -a /boot /srv; size=$(( $(du -sm /boot | cut -f1) + 10 ))
            sudo mount -t tmpfs -o size=${size}m small /boot; sudo cp -a /srv/boot/. /boot"""
        )
        packages = machine.ssh(PACKAGES).stdout
        failure = machine.tool("setup --yes --profile minimal", status=1)["failure"]
        assert "Not enough space for /boot" in failure["evidence"]
        assert machine.ssh(PACKAGES).stdout == packages


def test_someone_elses_broken_package_is_left_to_them(incomplete):
    incomplete.ssh("sudo dpkg --unpack /lab/parts/repositories/ppa/pool/amdxdna-dkms*.deb")
    failure = incomplete.tool("setup --yes", status=1)["failure"]
    assert "amdxdna-dkms" in failure["evidence"]
    assert failure["next_step"] == (
        "Run: sudo dpkg --configure -a. For a package that stays unfinished, run:"
        " sudo apt install --reinstall NAME"
    )


def test_a_second_run_is_refused_even_while_a_killed_ones_ansible_lingers(incomplete):
    machine = incomplete
    machine.ssh(HOLD_THE_LOCK.format(900))
    machine.ssh(
        """sudo rm -r /var/log/gemma3n-setup; ./gemma3n-setup setup --yes >/dev/null 2>&1 &
        until sudo grep -rqs 'Wait for python3' /var/log/gemma3n-setup; do sleep 0.2; done; sleep 1
        sudo pkill -KILL -f 'internal c[o]nverge'"""
    )
    for command in ("setup", "undo"):
        refused = machine.ssh(f"./gemma3n-setup {command} --yes", check=False)
        assert (refused.returncode, "Another setup" in refused.stderr) == (1, True)
