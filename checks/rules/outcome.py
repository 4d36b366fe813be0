"""What a rule is given, and what it answers."""

from dataclasses import dataclass, replace
from typing import Literal

from gemma3n_setup.checks.snapshot import Evidence, Snapshot
from gemma3n_setup.profiles.profile import Profile


@dataclass(frozen=True)
class Subject:
    snapshot: Snapshot
    profile: Profile

    @property
    def evidence(self) -> Evidence:
        return self.snapshot.evidence


@dataclass(frozen=True)
class Outcome:
    status: Literal["pass", "warn", "fail", "unknown", "skipped"]
    summary: str
    cause: str | None = None
    evidence: tuple[str, ...] = ()
    # The fix is in place, and takes effect after this.
    waits_for: Literal["reboot", "login"] | None = None
    # What the profile asks for and the machine lacks, whether or not that is a fault.
    shortfall: str = ""

    def lacking(self, shortfall: str) -> "Outcome":
        return replace(self, shortfall=shortfall)

    def until(self, event: Literal["reboot", "login"] | None) -> "Outcome":
        return replace(self, waits_for=event)


def passed(summary: str, *evidence: str) -> Outcome:
    return Outcome("pass", summary, None, evidence)


def skipped(summary: str) -> Outcome:
    return Outcome("skipped", summary)


def warned(cause: str, summary: str, *evidence: str) -> Outcome:
    return Outcome("warn", summary, cause, evidence)


def failed(cause: str, summary: str, *evidence: str) -> Outcome:
    return Outcome("fail", summary, cause, evidence)
