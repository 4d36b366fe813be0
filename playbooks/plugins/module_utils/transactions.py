"""Checks, records and runs package transactions, and finishes one that was cut short."""

import os
import platform
import re
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from . import apt_kit, apt_sources
from .apt import Apt
from .dnf import Dnf
from .host import HostError, note_reboot_needed
from .journal import Journal, PackageChange
from .package_manager import Arrival, PackageManager, Request
from .pacman import Pacman

MANAGERS = {"debian": Apt, "ubuntu": Apt, "fedora": Dnf, "arch": Pacman}
KEY_CHECKERS = Request(["ca-certificates", "gpg"])
PACKAGE_SET = {
    "names": {"type": "list", "elements": "str", "required": True},
    "repository": {"type": "dict", "default": {}},
    "upgrade": {"type": "bool", "default": False},
}


def package_manager() -> PackageManager:
    release = platform.freedesktop_os_release()
    for name in (release["ID"], *release.get("ID_LIKE", "").split()):
        if name in MANAGERS:
            return MANAGERS[name]()  # type: ignore[abstract]
    raise HostError(f"Setup knows no package manager for {release['PRETTY_NAME']}.")


def holder_after(manager: PackageManager, seconds: float) -> str:
    """Wait this long for the lock, or until setup is asked to stop. Return who still holds it."""
    deadline, stop = time.monotonic() + seconds, os.environ.get("GEMMA3N_STOP_FILE")
    while holder := manager.busy_with():
        if time.monotonic() >= deadline or (stop and Path(stop).exists()):
            break
        time.sleep(1)
    return holder


def wait_for_lock(manager: PackageManager) -> None:
    if holder := manager.busy_with():
        # undo runs this at a terminal. Under Ansible, the preflight role does the telling.
        print(f"Waiting for the package manager's lock, held by {holder}.", file=sys.stderr)
        if holder := holder_after(manager, manager.lock_minutes * 60):
            raise HostError(f"Could not get lock on the package manager: it is held by {holder}.")


def finish_interrupted(manager: PackageManager, journal: Journal) -> None:
    if journal.record.installing and not journal.check_mode:
        manager.finish(journal.record)
        journal.record.installing, journal.changed = [], True
        journal.save()


def require_usable(manager: PackageManager, journal: Journal) -> None:
    """Wait for the package manager, and fail if it has damage that setup did not cause."""
    wait_for_lock(manager)
    finish_interrupted(manager, journal)
    if broken := manager.unfinished():
        raise HostError(f"dpkg was interrupted earlier. Not finished: {', '.join(broken[:10])}.")


def prepare(manager: PackageManager, journal: Journal, wanted: dict[str, Any]) -> Request | None:
    """Make the packages known. None: check mode, which cannot go on without doing so."""
    if odd := [
        name for name in wanted["names"] if not re.fullmatch(r"\w[\w.+:=~/*-]*(?<!-)", name)
    ]:
        raise HostError(f"{odd[0]!r} is not a package name.")
    repository, release = wanted["repository"], ""
    if isinstance(manager, Apt) and apt_kit.is_in_use():
        if repository.get("key_url"):
            install(manager, journal, KEY_CHECKERS)
            apt_kit.add_third_party(apt_sources.with_defaults(repository, wanted["names"]))
        release = apt_sources.target_release(repository)
    elif isinstance(manager, Apt):
        if journal.check_mode and not apt_sources.indexes():
            return None
        apt_sources.refresh_if_stale(journal)
        if repository.get("key_url"):
            install(manager, journal, KEY_CHECKERS)
        if repository:
            if apt_sources.add_repository(journal, repository, wanted["names"]):
                return None
            release = apt_sources.target_release(repository)
    elif repository:
        raise HostError("Setup adds repositories only to apt.")
    return Request(wanted["names"], wanted["upgrade"], release, wanted.get("file") or "")


def arrivals_of(manager: PackageManager, request: Request) -> dict[str, Arrival]:
    arrivals = manager.simulate(request)
    require_not_held(manager, arrivals)
    return arrivals


def require_not_held(manager: PackageManager, names: Collection[str]) -> None:
    if held := sorted({*names} & manager.held()):
        raise HostError(f"You have put these packages on hold: {', '.join(held)}.")


def install(
    manager: PackageManager,
    journal: Journal,
    request: Request,
    reboot_marker: str = "",
    before: Callable[[list[str]], None] = lambda _arriving: None,
) -> list[str]:
    """Return the packages that arrive, or would. `before` gets them first, and may refuse them."""
    present = manager.installed()
    arriving: list[str] = []

    def approve(names: list[str]) -> None:
        before(names)
        arriving.extend(names)
        journal.note_change(f"install or upgrade: {' '.join(names)}")
        if not journal.check_mode:
            _record(manager, journal, request, names, present)
            # apt needs a file's path among the names, to finish a half-unpacked package.
            _begin(journal, [*filter(None, [request.file]), *names], request, reboot_marker)

    has_work = request.upgrade or not all(name in present for name in request.names)
    if journal.check_mode:
        if has_work and (names := list(arrivals_of(manager, request))):
            approve(names)
        return arriving
    if has_work:
        try:
            manager.install_approved(request, approve)
        except HostError:
            if not arriving and manager.held():
                arrivals_of(manager, request)  # names the held packages, if they were the cause
            raise
        _end(journal)
    if damaged := manager.with_missing_files({*request.names} - {*arriving}):
        _begin(journal, damaged, request, reboot_marker)
        manager.restore_missing_files(damaged)
        _end(journal)
        journal.changed = True
    return arriving


def _begin(journal: Journal, names: list[str], request: Request, reboot_marker: str) -> None:
    """Save a transaction as begun, so that a later run can finish it."""
    journal.record.installing, journal.record.installing_from = names, request.release
    journal.save()
    if reboot_marker:
        note_reboot_needed(reboot_marker)


def _end(journal: Journal) -> None:
    if journal.record.installing:
        journal.record.installing = []
        journal.save()


def _record(
    manager: PackageManager,
    journal: Journal,
    request: Request,
    names: list[str],
    present: dict[str, str],
) -> None:
    record, leftovers = journal.record, manager.with_leftover_settings()
    # Naming a package marks it as wanted for its own sake.
    named_and_present = (present.keys() & request.names) - record.packages.keys()
    asked_for = named_and_present & manager.automatic() if named_and_present else set()
    record.made_manual = sorted({*record.made_manual, *asked_for})
    for name in names:
        record.packages.setdefault(name, PackageChange(present.get(name), name in leftovers))


def keep_installed(manager: PackageManager, journal: Journal, names: list[str]) -> None:
    """Mark packages as manually installed, so that the owner's next autoremove leaves them."""
    if automatic := manager.automatic() & {*names}:
        journal.record.made_manual = sorted({*journal.record.made_manual, *automatic})
        journal.changed = True
        journal.save()
        if not journal.check_mode:
            manager.mark(automatic, automatic=False)
