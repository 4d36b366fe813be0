"""Defines the record of a stack's versions. docs/guard.md has the format."""

from typing import Annotated, Literal

import msgspec

from gemma3n_setup.inference.smoke.report import SmokeReport

# In seconds since 1970.
Time = Annotated[float, msgspec.Meta(ge=0, le=1e11)]
LONGEST_VALUE = 500
Word = Annotated[str, msgspec.Meta(max_length=2 * LONGEST_VALUE)]
Versions = Annotated[dict[Word, Word], msgspec.Meta(max_length=1024)]


class StackRecord(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    # None for an earlier release's snapshot.
    taken_at: Time | None
    # A part that could not be read is left out, and is never compared.
    parts: Versions
    # None if the package manager could not be asked.
    packages: Versions | None
    smoke: SmokeReport | None = None
