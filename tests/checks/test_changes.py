"""The last-good record, what differs from it, and the way back."""

import errno
import json
import os
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemma3n_setup.checks.bug_report.saving import for_sharing
from gemma3n_setup.checks.collect.stack import OF_THE_STACK, stack_sources, way_back_sources
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.facts import stack
from gemma3n_setup.checks.snapshot import Output, Reading
from gemma3n_setup.checks.status import last_good
from gemma3n_setup.common import paths
from gemma3n_setup.provision.planner.report import report_on
from tests.documents import validator
from tests.machines import ACCEL, DEBIAN, NOBLE, WORKED_AT, Synthetic, printed, ready

STORED = Path(__file__).parents[1] / "released/last-good-1.json"
FIRMWARE, MESA = "firmware-amd-graphics", "mesa-vulkan-drivers"
OLD, NEW = "1:20260810-1~bpo13+1", "1:20261110-1"
WORKING_KERNEL = "7.3.4+deb13-amd64"


def upgraded(name=FIRMWARE, manager="apt", system=()):
    """Return a machine whose firmware an upgrade has taken away, along with a harmless change."""
    machine = ready().os(*system) if system else ready()
    machine.versions({name: OLD, MESA: "25.0"}, manager).recorded()
    return machine.versions({name: NEW, MESA: "25.1"}, manager).firmware().unbound()


def written(machine, path):
    path.write_bytes(msgspec.json.encode(machine.snapshot))
    return path


def commands(machine):
    return [command for fix in machine.report().way_back for command in fix.commands]


def test_a_fault_shows_every_change_and_marks_those_that_can_explain_it():
    report = upgraded().report()
    assert [(one.what, one.before, one.after, one.explains) for one in report.changes] == [
        ("NPU driver", "in-tree", "not bound", []),
        ("NPU firmware files", "npu.sbin, npu_7.sbin", "none", ["npu-firmware-missing"]),
        (FIRMWARE, OLD, NEW, ["npu-firmware-missing"]),
        (MESA, "25.0", "25.1", []),
    ]
    assert (report.compared_with.taken_at, report.taken_at) == (WORKED_AT, WORKED_AT + 86400)


def test_no_record_is_not_the_same_as_no_change():
    assert (ready().report().changes, ready().recorded().report().changes) == (None, [])


def test_what_one_reader_cannot_see_is_no_change():
    machine = ready().driver_options("force_cmdlist=0").versions({MESA: "1"})
    machine.file("iron-pins", "/home/user/pins", "1.2").recorded()
    machine.files["npu-driver-options"] = [Reading("/etc/modprobe.d/npu.conf", errno=errno.EACCES)]
    machine.files["iron-pins"] = []
    del machine.npu.attributes["fw_version"]  # before Linux 7, only opening the node tells
    machine.open_fails(errno.EACCES, ACCEL).command("apt-versions", Output(None))
    assert machine.report().changes == []


def test_the_guards_few_sources_give_the_doctors_record():
    machine = ready().versions({MESA: "1"}).serving()
    whole = stack.record_of(machine.snapshot)
    for section in (machine.files, machine.listings, machine.commands):
        for name in section.keys() - {*OF_THE_STACK}:
            del section[name]
    del whole.parts["NPU driver's interface"]  # it takes opening the NPU
    assert stack.record_of(machine.snapshot) == whole


def test_the_newer_of_roots_record_and_the_users_counts():
    machine = ready().versions({MESA: "1"}).recorded(WORKED_AT)
    machine.versions({MESA: "2"}).recorded(WORKED_AT + 1, "own-last-good")
    assert machine.report().changes == []
    machine.versions({MESA: "3"}).recorded(WORKED_AT + 2).versions({MESA: "2"})
    assert [str(change) for change in machine.report().changes] == [f"{MESA}: 3 -> 2"]


def test_apt_gets_the_version_or_the_cached_file_or_the_truth():
    machine = upgraded().command("offered-versions", printed(f"{FIRMWARE} | {OLD}"))
    assert commands(machine) == [f"sudo apt-get install --allow-downgrades {FIRMWARE}={OLD}"]
    file = f"/var/cache/apt/archives/{FIRMWARE}_1%3a20260810-1~bpo13+1_all.deb"
    machine.command("offered-versions", printed(f"{FIRMWARE} | {NEW}"))
    assert commands(machine.listing("cached-packages", file)) == [
        f"sudo apt-get install --allow-downgrades {file}"
    ]
    (fix,) = machine.listing("cached-packages").report().way_back
    assert fix.commands == []
    assert f"{FIRMWARE} {OLD}: in no repository or cache here" in fix.summary


def test_pacman_and_dnf_get_their_own_commands():
    file = f"/var/cache/pacman/pkg/linux-firmware-amd-{OLD}-any.pkg.tar.zst"
    arch = upgraded("linux-firmware-amd", "pacman", ("arch", "", "Arch"))
    assert "Arch Linux Archive" in arch.report().way_back[0].summary
    assert commands(arch.listing("cached-packages", f"{file}.sig", file)) == [
        f"sudo pacman -U {file}"
    ]
    fedora = upgraded("amd-gpu-firmware", "dnf", ("fedora", "44", "Fedora"))
    assert commands(fedora) == [f"sudo dnf install amd-gpu-firmware-{OLD}", "sudo dracut --force"]


def test_the_way_back_to_a_kernel_depends_on_whether_it_is_still_here():
    machine = ready().recorded().without_module("7.4.0")
    assert "in no repository here" in machine.report().way_back[0].summary
    machine.command("offered-versions", printed(f"linux-image-{WORKING_KERNEL} | 7.3.4-1"))
    assert commands(machine) == [f"sudo apt-get install linux-image-{WORKING_KERNEL}"]
    (fix,) = machine.installed_kernel(WORKING_KERNEL).report().way_back
    assert (fix.commands, f"pick Linux {WORKING_KERNEL}" in fix.summary) == ([], True)


def test_a_kernel_is_not_blamed_for_an_option():
    report = ready().recorded().kernel("7.4.0").iommu_off().report()
    assert [change.what for change in report.changes if change.explains] == ["kernel options"]


@pytest.mark.parametrize("version", ["1; reboot", "$(id)", "-oDPkg::Pre-Invoke::=id", "1\n2"])
def test_a_records_text_reaches_no_command(version):
    machine = upgraded()
    record = json.loads(machine.files["last-good"][0].lines[1])
    record["packages"] = {FIRMWARE: version, version: "1"}
    record["parts"]["Linux kernel"] = version
    machine.file("last-good", "/last-good.json", json.dumps(record))
    assert commands(machine) == []
    assert way_back_sources(msgspec.to_builtins(machine.evidence)) == {}


def test_apt_is_asked_only_about_versions_that_have_gone():
    machine = ready().kernel(os.uname().release, "kernel/drivers/amdxdna.ko")
    machine.versions({FIRMWARE: OLD, MESA: "1"}).recorded()
    assert way_back_sources(msgspec.to_builtins(machine.evidence)) == {}
    asked = way_back_sources(msgspec.to_builtins(machine.versions({MESA: "1"}).evidence))
    assert asked["offered-versions"].words == ["apt-cache", "madison", FIRMWARE]


def test_only_the_stacks_own_packages_are_read():
    listed = (
        f"installed {MESA}:i386 25.0\\ninstalled firefox 1\\nconfig-files libxrt2:amd64 1\\n"
        "installed linux-base 4\\nhalf-configured amdxdna-dkms 7"
    )
    source = stack_sources()["apt-versions"]
    said = type(source)(["printf", listed], source.keep).read()["stdout"]
    record = stack.record_of(ready().command("apt-versions", printed(said)).snapshot)
    assert record.packages == {f"{MESA}:i386": "25.0", "amdxdna-dkms": "7"}


@given(
    st.recursive(
        st.none() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["Linux kernel"]), inner),
    ),
    st.sampled_from(["version", "taken_at", "parts", "packages", "smoke"]),
)
def test_a_damaged_record_costs_only_the_changes(value, key):
    stored = json.dumps(json.loads(STORED.read_text()) | {key: value})
    machine = ready().file("last-good", "/last-good.json", stored)
    way_back_sources(msgspec.to_builtins(machine.evidence))
    assert machine.report().verdict == "ready"


def test_the_first_stored_version_opens_whole():
    stored = json.loads(STORED.read_text())
    validator("last-good").validate(stored)
    machine = ready().file("last-good", "/last-good.json", json.dumps(stored))
    assert msgspec.to_builtins(stack.last_good(machine.evidence)) == stored
    assert stored["parts"].keys() <= stack.PARTS.keys()


def test_only_a_ready_gemma_is_stored_and_root_keeps_out_of_homes(tmp_path, home, monkeypatch):
    monkeypatch.setattr(paths, "STATE", tmp_path / "state")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    last_good.remember(ready().diagnosis())
    assert not paths.STATE.exists()  # setup has not been here
    paths.STATE.mkdir()
    for unproven in (ready().quick().diagnosis(), ready().diagnosis(goal="npu")):
        last_good.remember(unproven)
    assert [*paths.STATE.iterdir()] == []
    last_good.remember(ready().diagnosis())
    assert ((paths.STATE / "last-good.json").exists(), home.exists()) == (True, False)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    last_good.remember(ready().diagnosis())
    assert (home / ".local/state/gemma3n-setup/last-good.json").exists()


def test_a_bug_report_has_the_same_changes_and_no_names():
    machine = ready().kernel("7.10.20.30-desk77", "kernel/drivers/amdxdna.ko")
    machine.file("model-record", "/record", "model=/home/carol/secret-plans.gguf")
    machine.file("tool-digest", "/digest", "ab" * 32).versions({FIRMWARE: "10.20.30.40"})
    machine.recorded(source="own-last-good").versions({FIRMWARE: NEW}).firmware().unbound()
    machine.file("model-record", "/record", "model=E2B")
    shared = for_sharing(machine.diagnosis(), {"desk77": "host", "carol": "user"})
    replayed, live = report_on(diagnose(shared, shared.profile)), machine.report()
    assert [one.what for one in replayed.changes] == [one.what for one in live.changes]
    assert (replayed.way_back, replayed.taken_at) == (live.way_back, live.taken_at)
    assert [word for word in (b"desk77", b"carol") if word in msgspec.json.encode(shared)] == []


def test_the_text_and_the_markdown_show_the_changes(cli, tmp_path):
    snapshot = written(upgraded(), tmp_path / "now.json")
    text = cli("doctor", "--from", snapshot).stdout
    assert "What changed since it last worked, on 2026-09-21 14:13 UTC:" in text
    assert f"  * {FIRMWARE}: {OLD} -> {NEW}\n    {MESA}: 25.0 -> 25.1\n" in text
    markdown = cli("doctor", "--from", snapshot, "--format", "markdown").stdout
    assert f"{FIRMWARE}: {OLD} -> {NEW} (can explain npu-firmware-missing)" in markdown


def test_since_compares_two_machines_and_travels_in_a_saved_snapshot(cli, tmp_path):
    other = written(ready(distribution=NOBLE), tmp_path / "other.json")
    this = written(Synthetic(distribution=DEBIAN), tmp_path / "this.json")
    saved = tmp_path / "saved.json"
    report = cli("doctor", "--from", this, "--since", other, "--save", saved, "--json").json
    changes = {one["what"]: (one["before"], one["after"]) for one in report["changes"]}
    assert changes["distribution"] == (NOBLE, DEBIAN)
    assert report["way_back"] == []  # Ubuntu's kernel is none for Debian
    assert cli("doctor", "--from", saved, "--json").json["changes"] == report["changes"]


def test_since_takes_the_first_releases_snapshot_and_refuses_what_is_none(cli):
    old = STORED.with_name("0.1.0") / "snapshot.json"
    same = cli("doctor", "--from", old, "--since", old, "--json").json
    assert (same["changes"], same["taken_at"]) == ([], None)
    refused = cli("doctor", "--quick", "--since", STORED)
    assert (refused.status, "not a gemma3n-setup snapshot" in refused.stderr) == (2, True)
