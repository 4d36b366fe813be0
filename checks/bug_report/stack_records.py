"""Carries the records that a snapshot is compared with into its redacted copy."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from gemma3n_setup.checks.facts import stack
from gemma3n_setup.checks.snapshot import Reading, Snapshot
from gemma3n_setup.checks.stack_record import LONGEST_VALUE, StackRecord
from gemma3n_setup.common import paths

Clean = Callable[[str], str]
# The other parts hold only versions, which can look like addresses.
FREE_TEXT = ("kernel options", "module options", "model")


def remove_records(snapshot: Snapshot) -> None:
    snapshot.since = None
    for source in (*stack.RECORDS, "stack-at-boot"):
        snapshot.evidence.files.pop(source, None)


def restore_records(original: Snapshot, redacted: Snapshot, text: Clean, names: Clean) -> None:
    """Give the copy redacted records, from which it differs in just what the original did.

    `text` cleans free text, and `names` replaces only the names that are known.
    """
    was, now = stack.record_of(original).parts, stack.record_of(redacted).parts

    def part(name: str, value: str) -> str:
        if was.get(name) == value and name in now:
            return now[name]
        return (text if name in FREE_TEXT else names)(value)[:LONGEST_VALUE]

    def cleaned(record: StackRecord) -> StackRecord:
        parts = {name: part(name, one) for name, one in record.parts.items() if name in stack.PARTS}
        packages = record.packages and {names(n): names(one) for n, one in record.packages.items()}
        # The earlier inference's details may name anything, and no comparison reads them.
        return replace(record, parts=parts, packages=packages, smoke=None)

    redacted.since = original.since and cleaned(original.since)
    if record := stack.last_good(original.evidence):
        stored = {1: msgspec.json.encode(cleaned(record)).decode()}
        redacted.evidence.files["last-good"] = [Reading(str(paths.STATE / paths.LAST_GOOD), stored)]
