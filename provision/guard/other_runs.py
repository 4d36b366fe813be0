"""Tells whether setup or undo is at work, since the guard must not judge a machine in change."""

import os
from contextlib import suppress
from pathlib import Path

from gemma3n_setup.common import paths, process

RESUME_RECORD, RESUME_UNIT = paths.STATE / "resume.json", "gemma3n-setup-resume.service"
LOCKS = Path("/proc/locks")


def is_setup_at_work() -> bool:
    # In this order, since a resuming setup removes its record before it takes the lock.
    return RESUME_RECORD.exists() or _is_resuming() or _is_lock_held()


def _is_resuming() -> bool:
    with suppress(OSError):
        return process.run(["systemctl", "--quiet", "is-active", RESUME_UNIT], 20).status == 0
    return False


def _is_lock_held() -> bool:
    """Look the lock up in the Linux kernel's list. Trying it could make a starting setup fail."""
    with suppress(OSError):
        lock = paths.LOCK.stat()
        name = f"{os.major(lock.st_dev):02x}:{os.minor(lock.st_dev):02x}:{lock.st_ino}"
        return name in LOCKS.read_text().split()
    return False
