"""What setup learns from apt about a transaction, and what it does before dpkg may begin."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ansible_collections.gemma3n.setup.plugins.module_utils import transactions
from ansible_collections.gemma3n.setup.plugins.module_utils.apt import Apt
from ansible_collections.gemma3n.setup.plugins.module_utils.boot_loaders import LOADERS
from ansible_collections.gemma3n.setup.plugins.module_utils.host import HostError, run
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal, PackageChange
from ansible_collections.gemma3n.setup.plugins.module_utils.package_manager import Arrival, Request
from ansible_collections.gemma3n.setup.plugins.modules import packages
from tests.playbooks.private_apt import installed, stanza

AWKWARD = {
    "g++": stanza("g++", "4:14.2~rc1+b1", "amd64", Depends="common"),
    "common": stanza("common", "2"),
    "wine:i386": stanza("wine", "9", "i386"),
}
DIES_AT_THE_PAUSE = f"""
import os
from {Apt.__module__} import Apt, Request
Apt().install_approved(Request(["rival"]), lambda _: os.kill(os.getpid(), 9))
"""


def test_a_simulation_and_the_pause_name_the_same_packages_as_apts_own_simulation(apt):
    apt.offer(*AWKWARD.values(), stanza("unwanted"))
    apt.have(installed("common"))
    request, approved = Request(["g++", "common", "wine:i386"], upgrade=True), []
    said = run("apt-get", "install", "--simulate", *request.names)
    assert {line.split()[1] for line in said.splitlines() if line.startswith("Inst ")} == {*AWKWARD}
    assert Apt().simulate(request) == dict.fromkeys(AWKWARD, Arrival(1, 0))
    Apt().install_approved(request, approved.extend)
    assert sorted(approved) == sorted(AWKWARD)


def test_a_package_that_is_downloaded_already_still_arrives(apt):
    apt.offer(stanza("rival"))
    (apt.folder / "etc/apt/sources.list").write_text(f"deb [trusted=yes] copy:{apt.folder}/pool ./")
    run("apt-get", "update")
    Apt().install(Request(["rival"]), download_only=True)
    assert (apt.folder / "var/cache/apt/archives/rival_1_all.deb").exists()
    assert list(Apt().simulate(Request(["rival"]))) == ["rival"]


def test_a_package_in_a_file_arrives_with_what_it_needs(apt):
    apt.offer(stanza("common"))
    (control := apt.folder / "built/DEBIAN/control").parent.mkdir(parents=True)
    control.write_text(stanza("rival", "1:2", Depends="common", Maintainer="m", Description="d"))
    file, approved = str(apt.folder / "a download.deb"), []
    run("dpkg-deb", "--build", str(control.parents[1]), file)
    request = Request(["rival"], file=file)
    assert sorted(Apt().simulate(request)) == ["common", "rival"]
    Apt().install_approved(request, approved.extend)
    assert sorted(approved) == ["common", "rival"]


def test_the_journal_has_each_package_before_dpkg_begins(apt, tmp_path):
    apt.offer(stanza("rival", Depends="common (>= 2)"), stanza("common", "2"))
    apt.have(installed("common"))
    copying = f'case "$*" in *--unpack*) cp -r {tmp_path}/state {tmp_path}/then; exit 1; esac'
    (apt.folder / "dpkg").write_text(f"#!/bin/sh\n{copying}\n")
    with pytest.raises(HostError, match="apt-get failed"):
        transactions.install(Apt(), Journal(tmp_path / "state"), Request(["rival"]))
    then = Journal(tmp_path / "then").record
    assert then.packages == {
        "rival": PackageChange(None, False),
        "common": PackageChange("1", False),
    }
    assert sorted(then.installing) == ["common", "rival"]


@pytest.mark.parametrize("check_mode", [False, True])
def test_a_held_package_is_not_upgraded(apt, tmp_path, check_mode):
    apt.offer(stanza("rival"))
    apt.have(installed("rival", "0", "hold ok installed"))
    journal = Journal(tmp_path, check_mode=check_mode)
    with pytest.raises(HostError, match=r"on hold: rival\.$"):
        transactions.install(Apt(), journal, Request(["rival"], upgrade=True))
    assert (apt.unpacked(), Journal(tmp_path).record.packages) == ("", {})
    assert "--set-selections" not in (apt.folder / "asked").read_text()


def test_apt_installs_nothing_if_setup_dies_before_it_has_approved(apt):
    apt.offer(stanza("rival"))
    died = subprocess.run([sys.executable, "-c", DIES_AT_THE_PAUSE], check=False, timeout=60)
    assert died.returncode == -9
    run("apt-get", "install", "-oDPkg::Lock::Timeout=30")  # waits for the apt that was left
    assert apt.unpacked() == ""


def test_the_owners_own_hook_still_gets_what_it_expects(apt):
    apt.offer(stanza("rival"))
    hook = f'DPkg::Pre-Install-Pkgs {{"cat >{apt.folder}/seen";}};'
    (apt.folder / "etc/apt/apt.conf.d/owners").write_text(hook)
    Apt().install_approved(Request(["rival"]), lambda _: None)
    assert (apt.folder / "seen").read_text().strip().endswith("rival.deb")
    assert "rival.deb" in apt.unpacked()


def test_marks_are_read_as_apt_reads_them_and_kept_when_nothing_arrives(apt, tmp_path):
    apt.offer(stanza("common"))
    ours = installed("g++", architecture="amd64")
    apt.have(installed("common"), ours, installed("wine", architecture="i386"), installed("gone"))
    assert Apt().automatic() == set()
    Apt().mark(["common", "g++", "wine:i386", "gone"], automatic=True)
    apt.have(installed("common"), ours, installed("wine", architecture="i386"))
    marked = set(run("apt-mark", "showauto").split())
    assert Apt().automatic() == marked == {"common", "g++", "wine:i386"}

    assert transactions.install(Apt(), Journal(tmp_path), Request(["common"], upgrade=True)) == []
    assert Apt().automatic() == marked


@pytest.fixture
def install_kernel(apt, tmp_path, monkeypatch):
    """Call it with what the metapackage depends on. It returns what was unpacked at each hold."""
    monkeypatch.setattr(transactions, "package_manager", Apt)
    monkeypatch.setattr(transactions.apt_sources, "refresh_if_stale", lambda _: None)
    holds = []
    monkeypatch.setattr(LOADERS["grub"], "hold", lambda _: holds.append(apt.unpacked()))
    role = Path(__file__).parents[2] / "playbooks/roles/kernel/tasks/main.yml"
    (task,) = yaml.safe_load(role.read_text())
    loader = task["gemma3n.setup.packages"]["boot_loader"]
    given = {name: one.get("default") for name, one in packages.ARGUMENTS.items()}
    given["boot_loader"] = loader.replace("{{ kernel_boot_loader }}", "grub")

    def install(needed):
        apt.offer(stanza("linux-image-amd64", Depends=needed), stanza(needed))
        packages.work(given | {"names": ["linux-image-amd64"]}, Journal(tmp_path))
        return holds

    return install


def test_the_running_kernel_is_held_before_a_new_one_is_unpacked(apt, install_kernel):
    assert install_kernel("linux-image-99.1") == [""]
    assert "linux-image-99.1.deb" in apt.unpacked()


def test_without_a_new_kernel_the_default_is_left_alone(install_kernel):
    assert install_kernel(f"linux-image-{os.uname().release}".replace("_", "-")) == []


def test_an_older_kernel_is_refused(apt, install_kernel):
    with pytest.raises(HostError, match="no newer than the running"):
        install_kernel("linux-image-2.6")
    assert apt.unpacked() == ""
