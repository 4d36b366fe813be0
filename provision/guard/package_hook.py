"""Looks, after a package transaction, for what would stop the NPU at the next boot."""

from typing import TYPE_CHECKING, NamedTuple

from gemma3n_setup.checks.changes import Change, changes_between, mark_suspects
from gemma3n_setup.checks.collect.machine import collect_only
from gemma3n_setup.checks.collect.stack import OF_THE_STACK, next_boot_sources
from gemma3n_setup.checks.facts import stack
from gemma3n_setup.checks.next_boot import Foreseen, fault_at_next_boot
from gemma3n_setup.checks.snapshot import Snapshot, snapshot_of
from gemma3n_setup.common import users
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.provision.guard.other_runs import is_setup_at_work

if TYPE_CHECKING:
    from gemma3n_setup.checks.remedies import Fix


class Forecast(NamedTuple):
    fault: Foreseen
    # The changes since the last-good record that can explain it.
    suspects: list[Change]
    way_back: "list[Fix]"


def forecast() -> Forecast | None:
    """Return the fault that the next boot would have. Setup's own transactions are left alone."""
    if is_setup_at_work():
        return None
    names = (*OF_THE_STACK, "dkms-sources")
    return forecast_from(snapshot_of(collect_only(users.subject(), names, next_boot_sources())))


def forecast_from(snapshot: Snapshot) -> Forecast | None:
    fault = fault_at_next_boot(snapshot.evidence)
    if fault is None:
        return None
    from gemma3n_setup.checks.way_back import way_back  # not for each harmless transaction

    record = stack.last_good(snapshot.evidence)
    changes = changes_between(record, stack.record_of(snapshot)) if record else []
    mark_suspects(changes, [(fault.cause, causes()[fault.cause].layer)])
    suspects = [change for change in changes if change.explains]
    return Forecast(fault, suspects, way_back(suspects, snapshot.evidence, is_looked_up=True))
