"""What makes a changed file take effect. The journal names these, so the names are a format."""

from collections.abc import Callable
from pathlib import Path

from .host import LONG_SECONDS, attempt, run
from .journal import Journal


def _systemd() -> None:
    if Path("/run/systemd/system").is_dir():
        run("systemctl", "daemon-reload")


def _udev() -> None:
    if Path("/run/udev/control").exists():
        run("udevadm", "control", "--reload")
        run("udevadm", "trigger", "--settle", "--subsystem-match=accel", "--subsystem-match=kfd")


def _initramfs() -> None:
    """Only one that holds ttm reads its options. /boot is setup's to write under apt alone."""
    for image in Path("/boot").glob("initrd.img-*[!~]"):
        release = image.name.removeprefix("initrd.img-")
        if Path("/lib/modules", release).is_dir() and "/ttm.ko" in initramfs_listing(image)[1]:
            run("update-initramfs", "-u", "-k", release, seconds=LONG_SECONDS)


def initramfs_listing(image: Path) -> tuple[int, str]:
    """The lister's exit status and output. Ubuntu has moved from initramfs-tools to dracut."""
    done = attempt("lsinitrd" if Path("/usr/bin/dracut").exists() else "lsinitramfs", str(image))
    return done.returncode, done.stdout + done.stderr


REFRESHES: dict[str, Callable[[], object]] = {
    "systemd": _systemd,
    "udev": _udev,
    "libraries": lambda: run("ldconfig"),
    "initramfs": _initramfs,
    "grub": lambda: run("update-grub", seconds=LONG_SECONDS),
}


def run_owed(journal: Journal) -> None:
    """Those of an interrupted run too."""
    if journal.record.owed and not journal.check_mode:
        for name in journal.record.owed:
            REFRESHES[name]()
        journal.record.owed = []
        journal.save()
