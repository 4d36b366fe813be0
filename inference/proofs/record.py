"""Defines the result of a proof. Its JSON is a public contract."""

from typing import Literal

import msgspec

# The proof of gemma3n-serve.service goes by this name, beside those of the add-ons.
SERVICE = "service"


class Proof(msgspec.Struct, frozen=True):
    """Says whether a program did a piece of work rightly, and whether its device did it."""

    status: Literal["pass", "fail", "not-run"]
    # What was asked and answered, or what went wrong.
    detail: str
    # None if the work was never done.
    ran_there: Literal["proven", "likely", "not-used", "unknown"] | None = None
    # What the program's own counters showed.
    counters: str = ""

    @property
    def is_proven(self) -> bool:
        return self.status == "pass" and self.ran_there == "proven"

    def describe(self, device: str) -> str:
        """Say in one line what happened, and whether it happened on a device such as "the NPU"."""
        where = {
            "proven": f"on {device}",
            "likely": f"probably on {device}",
            "not-used": f"but not on {device}",
            "unknown": f"though it is unknown whether on {device}",
        }
        if self.ran_there is None:
            return self.detail.rstrip(".")
        return f"{self.detail}, {where[self.ran_there]}: {self.counters}"
