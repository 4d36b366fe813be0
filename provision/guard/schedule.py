"""Decides whether the guard runs the doctor now. This is all it does when nothing has changed."""

import hashlib
import time
from contextlib import suppress
from typing import NamedTuple

import msgspec

from gemma3n_setup.checks.changes import changes_between
from gemma3n_setup.checks.collect.machine import collect_only
from gemma3n_setup.checks.collect.stack import OF_THE_STACK
from gemma3n_setup.checks.facts import power, stack
from gemma3n_setup.checks.snapshot import Snapshot, snapshot_of
from gemma3n_setup.common import guard_paths, users
from gemma3n_setup.common.files import write_atomically
from gemma3n_setup.module_utils.host import make_folder
from gemma3n_setup.provision.guard.other_runs import is_setup_at_work

REFRESH_SECONDS = 24 * 3600


class Due(NamedTuple):
    # The stack differs from its record, there is no record, or the last check found a fault.
    is_in_doubt: bool
    # A hash of all that this decision rests on.
    look: str


def check_that_is_due() -> Due | None:
    """Look at this machine, and return the check that it needs now, if any."""
    if is_setup_at_work():
        return None
    snapshot = snapshot_of(collect_only(users.subject(), (*OF_THE_STACK, "batteries")))
    make_folder(guard_paths.STACK_AT_BOOT.parent)
    if not guard_paths.STACK_AT_BOOT.exists():
        write_atomically(guard_paths.STACK_AT_BOOT, msgspec.json.encode(stack.record_of(snapshot)))
    earlier, age = None, float("inf")
    with suppress(OSError):
        earlier = guard_paths.LAST_LOOK.read_text()
    with suppress(OSError):
        age = abs(time.time() - guard_paths.METRICS.stat().st_mtime)
    due = describe(snapshot, guard_paths.NOTICE.exists())
    if is_due(due, earlier, age):
        return due
    note_look(due)
    return None


def describe(snapshot: Snapshot, has_notice: bool) -> Due:
    now, record = stack.record_in_use(snapshot), stack.last_good(snapshot.evidence)
    is_in_doubt = has_notice or record is None or bool(changes_between(record, now))
    on_battery = power.is_on_battery(snapshot.evidence)
    seen = (now.parts, now.packages, record and record.taken_at, on_battery)
    return Due(is_in_doubt, hashlib.sha256(msgspec.json.encode(seen)).hexdigest())


def is_due(due: Due, earlier_look: str | None, age_of_metrics: float) -> bool:
    """Tell whether to run the doctor. `earlier_look` is None at the first look since the boot.

    A doubt is examined once for each boot, stack and source of power. Old metrics alone never
    cost a boot anything, and wait for the timer.
    """
    if due.is_in_doubt and due.look != earlier_look:
        return True
    return earlier_look is not None and age_of_metrics > REFRESH_SECONDS


def note_look(due: Due) -> None:
    write_atomically(guard_paths.LAST_LOOK, due.look.encode())
