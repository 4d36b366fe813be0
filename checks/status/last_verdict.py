"""Remembers the last verdict of the doctor or of setup on this machine, for `status` to show."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import UNPARSABLE
from gemma3n_setup.common.files import write_atomically

if TYPE_CHECKING:
    from gemma3n_setup.checks.report import Report

FILE_NAME, LONGEST_RECORD = "verdict.json", 1 << 16
VerdictName = Literal["ready", "configured", "not-ready"]


class LastVerdict(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    verdict: VerdictName
    root_causes: list[str]
    warnings: list[str]
    user: str
    # In seconds since 1970.
    taken_at: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    # The smoke inference decided it, by passing or by failing.
    rests_on_smoke: bool
    kernel_release: str
    # When setup or undo had last changed the machine, if ever.
    journal_written_ns: int | None

    def outdated_by(self) -> str | None:
        """Name what has changed since, of the two things that can be seen at once."""
        if self.journal_written_ns != journal_written_ns():
            return "setup or undo has changed this machine"
        if self.kernel_release != os.uname().release:
            return "another Linux kernel has started"
        return None

    def outlasts(self, newer: "LastVerdict") -> bool:
        """Tell whether a newer verdict says less, having found nothing and run no inference."""
        is_about_the_same = self.user == newer.user and not self.outdated_by()
        return newer.verdict == "configured" and self.rests_on_smoke and is_about_the_same


def remember(report: "Report") -> None:
    """Store the verdict of a live examination for Gemma 3n. A failure to store it is no fault."""
    if report.goal != "gemma3n":
        return
    has_failed_smoke = any(one.id == "smoke" and one.status == "fail" for one in report.checks)
    verdict = LastVerdict(
        verdict=report.verdict,
        root_causes=report.root_causes,
        warnings=report.warnings,
        user=report.user,
        taken_at=time.time(),
        rests_on_smoke=report.verdict == "ready" or has_failed_smoke,
        kernel_release=os.uname().release,
        journal_written_ns=journal_written_ns(),
    )
    path = _places()[-1]
    if (earlier := read(path)) and earlier.outlasts(verdict):
        return
    with suppress(OSError):
        # Root's folder is setup's to make, or a doctor would leave one behind after undo.
        if os.geteuid() != 0:
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, msgspec.json.encode(verdict))


def recall() -> LastVerdict | None:
    """Return root's verdict or the caller's own, whichever stands."""
    found = sorted(filter(None, map(read, _places())), key=lambda one: one.taken_at)
    if not found:
        return None
    return found[0] if found[0].outlasts(found[-1]) else found[-1]


def read(path: Path) -> LastVerdict | None:
    """Return a stored verdict, or None if it is missing, damaged or from a newer release."""
    with suppress(OSError, *UNPARSABLE), path.open("rb") as file:
        return msgspec.json.decode(file.read(LONGEST_RECORD), type=LastVerdict)
    return None


def _places() -> list[Path]:
    """Return the records that the caller reads. The last is the one that the caller writes."""
    folders = [paths.STATE] if os.geteuid() == 0 else [paths.STATE, paths.user_state()]
    return [folder / FILE_NAME for folder in folders]


def journal_written_ns() -> int | None:
    with suppress(OSError):
        return (paths.STATE / "journal.json").stat().st_mtime_ns
    return None
