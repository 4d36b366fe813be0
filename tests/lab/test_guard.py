"""Real upgrades with apt and dpkg, and what the guard says before and after the restart."""

import json
import re

import pytest

from tests.lab.commands import ansible
from tests.lab.login import GUARD_AT_REST
from tests.lab.profiles import lab_profile

pytestmark = pytest.mark.lab
FIRMWARE = "firmware-amd-graphics"
LOGIN = "script -qec 'bash --login -ic true' /dev/null"
RECORD, RESULTS = "/var/lib/gemma3n-setup/last-good.json", "/var/lib/gemma3n-setup/guard"
SAID_IN_THIS_BOOT = "sudo journalctl -b -q -o cat -t gemma3n-setup-guard"
WAIT_FOR_THE_GUARD = """
systemctl is-system-running --wait >/dev/null || true
while systemctl --quiet is-active gemma3n-setup-guard; do sleep 0.5; done
systemctl show --value --property=Result gemma3n-setup-guard
"""
# Each makes a package's next version in ./new, and UPGRADE offers that to apt.
WITHOUT_THE_NPUS_FILES = f"""
mkdir -p new/DEBIAN
printf '%s\\n' 'Package: {FIRMWARE}' 'Version: 99999999-1' 'Architecture: all' \
    'Maintainer: gemma3n-setup <lab@localhost>' 'Description: lab stand-in' >new/DEBIAN/control
"""
THE_SAME_VULKAN_LOADER = """
apt-get download libvulkan1; dpkg-deb --raw-extract libvulkan1_*.deb new; rm libvulkan1_*.deb
sed -i '/^Version:/s/$/+lab1/' new/DEBIAN/control
"""
UPGRADE = """
dpkg-deb --root-owner-group -Znone --build new .; apt-ftparchive packages . >Packages
echo "deb [trusted=yes] file:$PWD ./" | sudo tee /etc/apt/sources.list.d/newer.list
sudo apt-get update -qq --no-list-cleanup -o Dir::Etc::SourceParts=- \
    -o Dir::Etc::SourceList=/etc/apt/sources.list.d/newer.list
sudo apt upgrade -y 2>&1
"""


def upgrade(machine, making):
    return machine.ssh(f"cd $(mktemp -d -p /var/tmp); chmod 755 .\n{making}{UPGRADE}").stdout


def wait_for_the_guard(machine):
    assert machine.ssh(WAIT_FOR_THE_GUARD).stdout == "success\n"


def restart(machine):
    machine.reboot()
    wait_for_the_guard(machine)


def record(machine):
    return json.loads(machine.ssh(f"cat {RECORD}").stdout)


def metrics(machine):
    return machine.ssh(f"cat {RESULTS}/gemma3n-setup.prom").stdout


@pytest.fixture
def guarded(machine):
    """The ready machine, whose guard may run. The user's record saves it a first inference."""
    machine.ssh(f"[ -e {RECORD} ] || sudo cp ~/.local/state/gemma3n-setup/last-good.json {RECORD}")
    machine.ssh(f"sudo rm {GUARD_AT_REST}; sudo systemctl daemon-reload")
    machine.ssh("sudo systemctl start gemma3n-setup-guard")
    wait_for_the_guard(machine)
    return machine


def test_a_bad_firmware_upgrade_is_foreseen_named_and_taken_back(guarded):
    worked = record(guarded)
    change = f"* {FIRMWARE}: {worked['packages'][FIRMWARE]} -> 99999999-1"
    said = upgrade(guarded, WITHOUT_THE_NPUS_FILES)
    assert "the NPU will not work after a restart" in said
    assert change in said
    # The old firmware is still loaded, so a check now must not pass the new package as good.
    guarded.ssh("sudo systemctl start gemma3n-setup-guard")
    wait_for_the_guard(guarded)
    worked = record(guarded)
    assert worked["packages"][FIRMWARE] != "99999999-1"

    restart(guarded)
    notice = guarded.ssh(LOGIN).stdout
    for text in (notice, guarded.ssh(SAID_IN_THIS_BOOT).stdout):
        assert ("[npu-firmware-missing]" in text, change in text) == (True, True), text
    assert 'cause="npu-firmware-missing",kind="root"} 1.0' in metrics(guarded)
    assert "gemma3n-setup" not in guarded.ssh(LOGIN).stdout
    assert record(guarded) == worked
    report = guarded.tool("doctor --quick --save /tmp/report.json", status=1)
    replayed = guarded.tool("doctor --from /tmp/report.json", status=1)
    assert (replayed["changes"], replayed["way_back"]) == (report["changes"], report["way_back"])

    (command,) = re.findall(r"(?m)^    (sudo .*?)\r?$", notice.partition("The way back")[2])
    assert "gemma3n-setup" not in guarded.ssh(f"{command} 2>&1", stdin="y\n").stdout
    restart(guarded)
    assert 'verdict="ready"} 1.0' in metrics(guarded)
    assert record(guarded)["taken_at"] > worked["taken_at"]
    assert guarded.ssh(f"ls {RESULTS}").stdout == "gemma3n-setup.prom\n"


@pytest.mark.slow
def test_a_harmless_upgrade_renews_the_record_in_silence_and_no_change_costs_nothing(guarded):
    assert "gemma3n-setup" not in upgrade(guarded, THE_SAME_VULKAN_LOADER)
    restart(guarded)
    renewed = record(guarded)
    assert renewed["packages"]["libvulkan1"].endswith("+lab1")
    assert guarded.ssh(SAID_IN_THIS_BOOT).stdout == ""
    assert "gemma3n-setup" not in guarded.ssh(LOGIN).stdout
    # Root made the record, and the user sees the same stack.
    assert guarded.tool("doctor --quick")["changes"] == []

    guarded.ssh(f"sudo touch -d '3 days ago' {RESULTS}/gemma3n-setup.prom")
    restart(guarded)
    assert record(guarded) == renewed
    before = guarded.ssh("systemctl show --value --property=Before gemma3n-setup-guard").stdout
    assert "multi-user.target" not in before
    assert guarded.ssh("systemctl is-active gemma3n-setup-guard.timer").stdout == "active\n"
    guarded.ssh("sudo systemctl start gemma3n-setup-guard")  # as the timer does
    wait_for_the_guard(guarded)
    assert record(guarded)["taken_at"] > renewed["taken_at"]


@pytest.mark.slow
def test_it_is_harmless_without_the_tool_and_a_profile_removes_it(guarded):
    guarded.ssh("sudo mv /opt/gemma3n-setup/env /opt/gemma3n-setup/away")
    said = guarded.ssh("sudo apt-get install -y --reinstall libvulkan1 2>&1").stdout
    assert "gemma3n-setup" not in said
    guarded.ssh("sudo systemctl start gemma3n-setup-guard")
    wait_for_the_guard(guarded)
    guarded.ssh("sudo mv /opt/gemma3n-setup/away /opt/gemma3n-setup/env")

    profile = lab_profile(guarded, more="[guard]\nenable = false")
    guarded.tool(f"setup --yes --profile {profile}")
    left = (
        "sudo find /etc /usr/local /var/lib/gemma3n-setup -name '*guard*' -o -name '*-package-hook'"
    )
    assert guarded.ssh(left).stdout == ""
    assert guarded.ssh("systemctl list-units --no-legend 'gemma3n-setup-guard*'").stdout == ""
    assert guarded.tool("plan")["steps"] == []


@pytest.mark.slow
def test_pacman_runs_the_hook_for_a_kernel_without_the_driver(machine):
    role = {"role": "gemma3n.setup.guard", "guard_package_manager": "pacman"}
    play = [{"hosts": "all", "gather_facts": False, "roles": [role]}]
    machine.ssh("cat >/tmp/play.yml", stdin=json.dumps(play))
    machine.ssh(ansible("/tmp/play.yml"))
    said = machine.ssh(
        r"""
        sudo apt-get install -y pacman-package-manager; sudo mkdir -p /var/lib/pacman
        printf '%s\n' '[options]' 'SigLevel = Never' | sudo tee /etc/pacman.conf
        cd "$(mktemp -d)"; umask 022; install -D /dev/null usr/lib/modules/9.0.0-arch1/vmlinuz
        printf '%s\n' 'pkgname = linux' 'pkgver = 9.0.0-1' 'arch = any' >.PKGINFO
        tar --owner=0 --group=0 -czf linux.pkg.tar.gz .PKGINFO usr
        sudo pacman -U --noconfirm linux.pkg.tar.gz 2>&1
        """
    ).stdout
    assert "Linux 9.0.0-arch1 has no amdxdna driver" in said


@pytest.mark.slow
def test_a_fleets_setup_mends_the_guard_and_stores_the_record(machine):
    machine.ssh(f"sudo rm -f {RECORD} /etc/apt/apt.conf.d/99gemma3n-setup-guard")
    machine.ssh(ansible("""gemma3n.setup.site -e '{"gemma3n_users": ["lab"]}'"""))
    assert record(machine)["parts"]["Linux kernel"] == machine.kernel
    assert machine.tool("doctor --quick")["changes"] == []
    assert machine.tool("plan")["steps"] == []
