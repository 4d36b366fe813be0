"""Setup reboots the machine, and carries on afterwards with nobody there."""

import subprocess
import time

import pytest

from tests.chips import STRIX_POINT
from tests.lab.disk import scratch_disk
from tests.lab.login import free_port
from tests.lab.machine import Machine
from tests.lab.profiles import lab_profile

pytestmark = pytest.mark.lab
PASSING_UNITS = "find /etc/systemd -name 'gemma3n-setup-*' ! -name '*-guard.*'"
LOGIN = "script -qec 'bash --login -ic true' /dev/null"


def at_each_boot(machine, command):
    unit = f"[Unit]\nBefore=ssh.service\n[Service]\nType=oneshot\nExecStart={command}\n[Install]\nWantedBy=multi-user.target\n"
    machine.disk.write("/etc/systemd/system/meddler.service", unit)
    machine.ssh("sudo systemctl enable meddler")


@pytest.fixture
def proxy():
    with scratch_disk() as disk:
        disk.execute("apt-get update; apt-get install -y tinyproxy-bin")
        port = free_port()
        settings = f'Listen 127.0.0.1\nPort {port}\nBasicAuth me hunter2\nLogFile "/srv/log"\nLogLevel Connect\n'
        disk.write("/srv/proxy.conf", settings)
        command = [
            *disk.command_prefix(),
            "--kill-signal=SIGKILL",
            "tinyproxy",
            "-dc",
            "/srv/proxy.conf",
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as server:
            try:
                yield f"http://me:hunter2@127.0.0.1:{port}", (disk.root / "srv/log").read_text
            finally:
                server.terminate()


def test_setup_reboots_carries_on_and_leaves_no_unit_behind(machine):
    boot = machine.boot_id()
    profile = lab_profile(machine, extends="large-model")
    assert machine.tool(f"setup --yes --reboot now --profile {profile}", status=3)["rebooting"]
    ending = machine.unattended_result()
    assert machine.boot_id() != boot
    assert (ending["outcome"], ending["doctor"]["verdict"]) == ("done", "ready")
    assert machine.ssh(PASSING_UNITS).stdout == ""
    assert "carried on after the reboot: ready" in machine.ssh(LOGIN).stdout


@pytest.mark.slow
def test_a_proxy_holds_across_sudo_and_the_restart(proxy):
    address, log = proxy
    with Machine(STRIX_POINT) as machine:
        machine.has_firewall = True
        machine.reboot()
        assert (
            "Network is unreachable" in machine.ssh("sudo apt-get update 2>&1", check=False).stdout
        )
        # The only download after the restart is the one that this forces.
        at_each_boot(
            machine, "sh -c 'dpkg --purge vulkan-tools; rm /var/cache/apt/archives/vulkan-tools*'"
        )
        command = f"setup --yes --reboot now --profile {lab_profile(machine)}"
        assert machine.tool(command, status=3, prefix=f"https_proxy={address}")["rebooting"]
        earlier = log()

        ending = machine.unattended_result()
        assert (ending["outcome"], ending["doctor"]["verdict"]) == ("done", "ready")
        fetched = [line for line in log().removeprefix(earlier).splitlines() if ".deb HTTP" in line]
        assert (len(fetched), "vulkan-tools" in fetched[0]) == (1, True)
        assert "conda" not in log().removeprefix(earlier)
        places = (
            "/etc /opt/gemma3n-setup/{tool,copies/*/tool} /var/lib/gemma3n-setup /run/gemma3n-setup"
        )
        assert machine.ssh(f"sudo grep -rlI hunter2 {places}", check=False).stdout == ""
        assert machine.ssh(PASSING_UNITS).stdout == ""
        mode = "systemctl show --value --property=KillMode gemma3n-setup-resume"
        assert machine.ssh(mode).stdout == "mixed\n"
        assert "carried on after the reboot: ready" in machine.ssh(LOGIN).stdout
        assert "gemma3n-setup" not in machine.ssh(LOGIN).stdout


@pytest.mark.slow
def test_one_consent_covers_two_reboots_and_no_more(machine):
    machine.ssh("sudo install -m 666 /dev/null /srv/boots")
    at_each_boot(
        machine,
        "sh -c 'echo >>/srv/boots; echo options ttm pages_limit=1048576 | sed -i -e 2d -e \"1r /dev/stdin\" /etc/modprobe.d/ttm.conf'",
    )
    profile = lab_profile(machine, extends="large-model")
    machine.tool(f"setup --yes --reboot now --profile {profile}", status=3)
    ending = machine.unattended_result()
    assert [(step["id"], step["state"]) for step in ending["plan"]["steps"]] == [
        ("tuning", "pending-reboot")
    ]
    time.sleep(5)  # longer than a reboot is put off
    assert machine.ssh("wc -l </srv/boots").stdout == "2\n"


@pytest.mark.slow
def test_the_reboot_waits_for_a_program_that_blocks_it(machine):
    machine.ssh(
        "sudo systemd-run --quiet systemd-inhibit --what=shutdown --who=Editor --why=unsaved sleep 999"
    )
    profile = lab_profile(machine, extends="large-model")
    ending = machine.tool(f"setup --yes --reboot now --profile {profile}", status=3)
    assert (ending["rebooting"], "Editor (unsaved)" in ending["plan"]["notes"][-1]) == (False, True)

    # As a terminal's does once setup has exited.
    machine.ssh("sudo pkill systemd-inhibit")
    assert machine.unattended_result(900)["doctor"]["verdict"] == "ready"
