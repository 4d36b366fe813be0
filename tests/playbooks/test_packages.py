"""What setup and undo ask of the package manager. apt here is real, and works in a temporary folder."""

import os
from types import SimpleNamespace

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils import transactions, undo
from ansible_collections.gemma3n.setup.plugins.module_utils.apt import Apt
from ansible_collections.gemma3n.setup.plugins.module_utils.host import HostError
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import (
    Journal,
    PackageChange,
    Record,
)
from ansible_collections.gemma3n.setup.plugins.module_utils.package_manager import Request
from ansible_collections.gemma3n.setup.plugins.modules import preflight
from tests.playbooks.private_apt import installed, stanza


def test_apt_may_install_a_package(apt):
    apt.offer(stanza("rival"))
    assert list(Apt().simulate(Request(["rival"]))) == ["rival"]


def test_apt_may_remove_nothing_to_make_room(apt):
    apt.offer(stanza("rival", Conflicts="grub-pc"))
    with pytest.raises(HostError, match="remove is disabled"):
        Apt().simulate(Request(["rival"]))


@pytest.mark.parametrize("name", ["grub-pc-", "-oAPT::Get::Remove=true", "a b"])
def test_a_name_that_apt_would_take_for_an_order_is_refused(tmp_path, name):
    wanted = {"names": [name], "repository": {}, "upgrade": False}
    with pytest.raises(HostError, match="not a package name"):
        transactions.prepare(object(), Journal(tmp_path), wanted)


def manager_with(*names, **more):
    nothing = dict.fromkeys(
        (
            "held",
            "automatic",
            "needed_by_others",
            "with_edited_settings",
            "unfinished",
            "busy_with",
        ),
        lambda *_: set(),
    )
    return SimpleNamespace(installed=lambda: dict.fromkeys(names, "1"), **nothing | more)


def undo_plan_for(tmp_path, monkeypatch, manager, journal=None):
    journal = journal or Journal(tmp_path)
    journal.record.packages = {name: PackageChange(None, False) for name in manager.installed()}
    monkeypatch.setattr(undo, "package_manager", lambda: manager)
    return undo.plan_undo(journal, tmp_path / "opt")


def test_undo_keeps_the_running_kernel_and_the_files_that_guard_it(tmp_path, monkeypatch):
    running, journal = f"linux-image-{os.uname().release}", Journal(tmp_path)
    journal.write(tmp_path / "hold.cfg", b"the old kernel first", serves_kernel=True)
    plan = undo_plan_for(tmp_path, monkeypatch, manager_with(running, "vulkan-tools"), journal)
    assert (plan.names("package"), plan.names("file")) == (["vulkan-tools"], [])


def test_undo_keeps_a_package_that_another_needs(tmp_path, monkeypatch):
    manager = manager_with("firmware", "vulkan-tools", needed_by_others=lambda _: {"firmware"})
    assert undo_plan_for(tmp_path, monkeypatch, manager).names("package") == ["vulkan-tools"]


def test_nothing_is_installed_over_a_broken_package_database(tmp_path):
    with pytest.raises(HostError, match="interrupted earlier"):
        transactions.require_usable(manager_with(unfinished=lambda: ["grub-pc"]), Journal(tmp_path))


@pytest.mark.parametrize("state", ["half-installed", "unpacked"])
def test_a_package_that_was_cut_short_is_unpacked_again(apt, monkeypatch, state):
    apt.offer(stanza("rival"), stanza("whole"))
    cut_short = installed("rival", status=f"install reinstreq {state}")
    apt.have(cut_short, installed("whole", status="install ok unpacked"))
    monkeypatch.setattr(f"{Apt.__module__}.attempt", lambda *_, **__: None)  # this machine's dpkg

    Apt().finish(Record(installing=["rival", "whole"]))
    assert "rival.deb" in apt.unpacked()


def test_restoring_a_packages_files_is_recorded_before_it_begins(tmp_path):
    def die(_):
        raise HostError("dpkg was killed")

    manager = manager_with("xrt", with_missing_files=sorted, restore_missing_files=die)
    with pytest.raises(HostError, match="killed"):
        transactions.install(manager, Journal(tmp_path), Request(["xrt"]))
    assert Journal(tmp_path).record.installing == ["xrt"]


def test_preflight_asks_once_for_each_repository():
    backports = {"repository": {"name": "backports"}, "upgrade": True}
    main = {"repository": {}, "upgrade": False}
    given = [backports | {"names": ["a"]}, main | {"names": ["b"]}, backports | {"names": ["c"]}]
    assert preflight.joined(given) == [backports | {"names": ["a", "c"]}, main | {"names": ["b"]}]


def run_preflight(tmp_path, monkeypatch, **more):
    arriving = {"linux-image-7.3.4": transactions.Arrival()}
    manager = manager_with(
        cache=tmp_path, install=lambda *_, **__: None, simulate_each=lambda _: [arriving], **more
    )
    monkeypatch.setattr(transactions, "package_manager", lambda: manager)
    wanted = {"names": [*arriving], "repository": {}, "upgrade": True}
    preflight.work({"package_sets": [wanted], "opt_bytes": 0}, Journal(tmp_path))


def test_preflight_stops_at_a_full_boot_partition(tmp_path, monkeypatch):
    monkeypatch.setattr(preflight.resources, "require_power", lambda: None)
    monkeypatch.setattr(preflight.resources, "boot_space_for", lambda _: 1 << 60)
    with pytest.raises(HostError, match="Not enough space"):
        run_preflight(tmp_path, monkeypatch)


def test_preflight_stops_at_a_flat_battery(tmp_path, monkeypatch):
    (tmp_path / "BAT0").mkdir()
    for name, value in {"type": "Battery", "status": "Discharging", "capacity": "4"}.items():
        (tmp_path / "BAT0" / name).write_text(value)
    monkeypatch.setattr(preflight.resources.require_power, "__defaults__", (tmp_path,))
    with pytest.raises(HostError, match="battery"):
        run_preflight(tmp_path, monkeypatch)


def test_preflight_stops_at_a_held_package(tmp_path, monkeypatch):
    monkeypatch.setattr(preflight.resources, "require_power", lambda: None)
    with pytest.raises(HostError, match="on hold"):
        run_preflight(tmp_path, monkeypatch, held=lambda: {"linux-image-7.3.4"})
