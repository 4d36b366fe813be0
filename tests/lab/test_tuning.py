"""Real xrt-smi, systemd and power-profiles-daemon, on the simulated devices."""

import pytest

from tests.lab.profiles import lab_profile

pytestmark = [pytest.mark.lab, pytest.mark.slow]
PLATFORM = "cat /sys/firmware/acpi/platform_profile"
NPU_MODE = "xrt-smi examine --report platform | awk '/Power Mode/ { print tolower($NF) }'"


def tuning(report):
    return next(check for check in report["checks"] if check["id"] == "tuning")


def test_settings_hold_across_a_boot_and_undo_takes_them_back(machine):
    profile = lab_profile(machine, extends="performance", more="[tuning]\ngtt = '12GB'")
    machine.tool(f"setup --yes --reboot now --profile {profile}", status=3)
    assert tuning(machine.unattended_result()["doctor"])["summary"] == (
        "GTT is 12 GiB, the NPU's power mode is performance, the power profile is performance"
    )
    assert machine.ssh(f"{PLATFORM}; {NPU_MODE}").stdout.split() == ["performance"] * 2

    machine.ssh("sudo xrt-smi configure --pmode powersaver")
    assert machine.tool("doctor --quick")["warnings"] == ["tuning-not-applied"]
    assert machine.tool("doctor --quick --fix --yes")["warnings"] == []

    # As amd-ttm --set writes it.
    machine.ssh("echo options ttm pages_limit=2621440 | sudo tee /etc/modprobe.d/ttm.conf")
    plan = machine.tool("plan")
    assert (plan["steps"], "amd-ttm" in plan["notes"][0]) == ([], True)
    machine.tool("undo --yes")
    assert machine.ssh(f"{PLATFORM}; ls /etc/modprobe.d/ttm.conf").stdout.split()[0] == "balanced"


def test_the_power_profile_goes_through_the_daemon_where_there_is_one(machine):
    machine.ssh("sudo useradd --system --user-group polkitd")  # its package fails to, in the lab
    machine.ssh("sudo apt-get install -y power-profiles-daemon polkitd python3-gi")
    profile = lab_profile(machine, more="[tuning]\nplatform_profile = 'power-saver'")
    assert tuning(machine.tool(f"setup --yes --profile {profile}")["doctor"])["status"] == "pass"
    assert machine.ssh("find /etc/systemd -name 'gemma3n-setup-power*'").stdout == ""
    machine.reboot()
    assert machine.ssh("powerprofilesctl get").stdout == "power-saver\n"
    machine.tool("undo --yes")
    assert machine.ssh("powerprofilesctl get").stdout == "balanced\n"
