"""Stores the stack's versions whenever Gemma 3n is proven here, for later faults to be held to."""

import os
from contextlib import suppress

import msgspec

from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.checks.facts.stack import record_in_use
from gemma3n_setup.checks.goals import GEMMA3N
from gemma3n_setup.common import paths
from gemma3n_setup.common.files import write_atomically


def text_for(diagnosis: Diagnosis) -> str:
    """Return the record to store for a diagnosis, or "" unless it proves Gemma 3n."""
    if diagnosis.goal is not GEMMA3N or diagnosis.verdict != "ready":
        return ""
    return msgspec.json.encode(record_in_use(diagnosis.subject.snapshot)).decode()


def remember(diagnosis: Diagnosis) -> None:
    """Store the record of a live examination that is ready. A failure to store it is no fault."""
    if not (record := text_for(diagnosis)):
        return
    # Root's folder is setup's to make, or a doctor would leave one behind after undo.
    folder = paths.STATE if os.geteuid() == 0 else paths.user_state()
    with suppress(OSError):
        if os.geteuid() != 0:
            folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / paths.LAST_GOOD, record.encode())
