"""Says how to take back the changes that can explain a fault, on this distribution."""

import re
import shlex
from collections.abc import Iterator
from typing import Literal

from gemma3n_setup.checks.changes import NOT_INSTALLED, Change
from gemma3n_setup.checks.facts import system
from gemma3n_setup.checks.facts.evidence import lines_if_any, listed_if_any
from gemma3n_setup.checks.facts.stack import KERNEL
from gemma3n_setup.checks.remedies import Fix
from gemma3n_setup.checks.snapshot import Evidence, Output
from gemma3n_setup.common import stack_packages
from gemma3n_setup.common.stack_packages import LOADED_AT_BOOT

INSTALL = {
    "apt": "sudo apt-get install --allow-downgrades",
    "pacman": "sudo pacman -U",
    "dnf": "sudo dnf install",
}
REMOVE = {"apt": "sudo apt-get remove", "pacman": "sudo pacman -R", "dnf": "sudo dnf remove"}
HOLD = {"apt": "apt-mark hold", "pacman": "IgnorePkg", "dnf": "dnf versionlock"}
ARCHIVES = {
    "ubuntu": "Launchpad",
    "debian": "Debian's snapshot archive",
    "arch": "the Arch Linux Archive",
    "fedora": "Fedora's Koji",
}


def way_back(suspects: list[Change], evidence: Evidence, is_looked_up: bool) -> list[Fix]:
    """Return what takes these changes back.

    With `is_looked_up`, the evidence says where the earlier versions can still be had.
    """
    release = system.release(evidence)
    packages = [one for one in suspects if one.is_package and release.package_manager]
    fixes = [*_reinstalling(packages, evidence, is_looked_up), *_removing(packages, release)]
    for change in suspects:
        if change.what == KERNEL and not any(one.area == "kernel" for one in packages):
            fixes.append(_earlier_kernel(change.before, evidence, is_looked_up))
        elif change.area == "options":
            fixes.append(_fix(f"Put the {change.what} back to: {change.before}.", then="reboot"))
        elif change.area == "bios":
            fixes.append(_fix(f"Check the BIOS settings. The {change.what} was {change.before}."))
    return fixes


def _fix(summary: str, *commands: str, then: Literal["reboot"] | None = None) -> Fix:
    return Fix(summary, list(commands), bool(commands), then, "gemma3n-setup doctor")


def _reinstalling(changes: list[Change], evidence: Evidence, is_looked_up: bool) -> Iterator[Fix]:
    release = system.release(evidence)
    manager, offered = release.package_manager, _offered(evidence, is_looked_up)
    earlier = [one for one in changes if stack_packages.is_well_formed(one.what, one.before)]
    found = [(one, _argument_for(one, manager, evidence, offered)) for one in earlier]
    if arguments := [argument for _, argument in found if argument]:
        commands = [f"{INSTALL[manager]} {' '.join(map(_quoted, arguments))}"]
        takes_reboot = any(one.area in LOADED_AT_BOOT for one, argument in found if argument)
        # The other two rebuild the initramfs by themselves.
        commands += ["sudo dracut --force"] if takes_reboot and manager == "dnf" else []
        is_sure = manager == "pacman" or (manager == "apt" and offered is not None)
        condition = "" if is_sure else ", if a repository still has it"
        yield _fix(
            f"Install what worked{condition}. The next upgrade replaces it again, unless"
            f" {HOLD[manager]} keeps it back, along with its security updates.",
            *commands,
            then="reboot" if takes_reboot else None,
        )
    if gone := ", ".join(f"{one.what} {one.before}" for one, argument in found if not argument):
        where = "in no repository or cache here" if is_looked_up else "not known to be cached here"
        yield _fix(f"{gone}: {where}. {_archive_of(release)}")


def _quoted(argument: str) -> str:
    """Quote for a shell, but not for the tilde in a version, which is special only at the start."""
    return argument if re.fullmatch(r"[\w/][\w/.+~:%=-]*", argument) else shlex.quote(argument)


def _offered(evidence: Evidence, is_looked_up: bool) -> set[tuple[str, ...]] | None:
    """Return the names and versions that apt's repositories have, or None if it was not asked."""
    asked = evidence.commands.get("offered-versions", Output())
    if not is_looked_up or asked.status != 0:
        return None
    return {tuple(line.replace("|", " ").split()) for line in asked.stdout.splitlines()}


def _argument_for(
    change: Change, manager: str, evidence: Evidence, offered: set[tuple[str, ...]] | None
) -> str:
    """Return what the package manager takes for the earlier version, or "" if it is gone."""
    name, version = change.what, change.before
    if manager == "dnf":
        return f"{name}-{version}"
    if manager == "apt" and (offered is None or (name, version) in offered):
        return f"{name}={version}"
    file = rf"{re.escape(f'{name}-{version}')}-\w+\.pkg\.tar\.(zst|xz|gz)"
    if manager == "apt":
        plain, _, architecture = name.partition(":")
        stem = re.escape(f"{plain}_{version.replace(':', '%3a')}")
        file = rf"{stem}_({architecture or 'amd64|all'})\.deb"
    cached = listed_if_any(evidence, "cached-packages")
    return next((path for path in cached if re.fullmatch(rf"/var/cache/\w+/\w+/{file}", path)), "")


def _removing(changes: list[Change], release: system.Release) -> Iterator[Fix]:
    """Advise removing a new driver. Any other new package may be an old one under a new name."""
    new = (one for one in changes if one.before == NOT_INSTALLED and one.area == "driver")
    if names := [one.what for one in new if stack_packages.is_well_formed(one.what, one.after)]:
        command = f"{REMOVE[release.package_manager]} {' '.join(names)}"
        yield _fix("Remove the driver that was added.", command, then="reboot")


def _earlier_kernel(kernel: str, evidence: Evidence, is_looked_up: bool) -> Fix:
    release = system.release(evidence)
    pick = f"pick Linux {kernel} in the boot menu"
    if any(f"/{kernel}/" in line.path for line in lines_if_any(evidence, "modules")):
        return _fix(f"Restart, and {pick}. It is still installed.")
    names, manager = stack_packages.packages_of_kernel(kernel), release.package_manager
    offered = {row[0] for row in _offered(evidence, is_looked_up) or () if row}
    if manager == "apt" and names and names[0] in offered:
        command = f"sudo apt-get install {' '.join(name for name in names if name in offered)}"
        return _fix(f"Install it again, restart, and {pick}.", command)
    if manager == "dnf" and names:
        summary = f"If a repository still has it, install it again, restart, and {pick}."
        return _fix(summary, f"sudo dnf install kernel-{kernel}")
    gone = ", and in no repository here" if manager == "apt" and is_looked_up else ""
    return _fix(f"Linux {kernel} is not installed{gone}. {_archive_of(release)}".strip())


def _archive_of(release: system.Release) -> str:
    archive = next((ARCHIVES[name] for name in release.lineage if name in ARCHIVES), "")
    return f"The distribution's own old packages are kept in {archive}." if archive else ""
