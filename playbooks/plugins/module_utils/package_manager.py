"""Defines what setup and undo need of a package manager."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from .journal import Record


@dataclass(frozen=True)
class Request:
    names: Sequence[str]
    upgrade: bool = False
    # A suite to prefer, for apt.
    release: str = ""
    # A package file that one of the names comes from, for apt.
    file: str = ""


@dataclass(frozen=True)
class Arrival:
    """Gives the sizes of a package that would be installed or upgraded. 0 means unknown."""

    download_bytes: int = 0
    installed_bytes: int = 0


class PackageManager(ABC):
    cache: Path
    # How long to wait for someone else to release the lock.
    lock_minutes = 1

    @abstractmethod
    def installed(self) -> dict[str, str]:
        """Return each package's version by its name, half-installed packages included."""

    @abstractmethod
    def simulate(self, request: Request) -> dict[str, Arrival]: ...

    @abstractmethod
    def install(self, request: Request, download_only: bool = False) -> None:
        """Install or upgrade packages, without removing any."""

    @abstractmethod
    def needed_by_others(self, names: Collection[str]) -> set[str]:
        """Return the packages that could not be removed, since one that stays needs them."""

    @abstractmethod
    def remove(self, names: Collection[str], keep_settings: Collection[str]) -> None:
        """Remove exactly these packages, with the low-level tool, which removes no others."""

    @abstractmethod
    def finish(self, record: Record) -> None:
        """Complete the transaction that the record says was begun."""

    def simulate_each(self, requests: Sequence[Request]) -> list[dict[str, Arrival]]:
        return [self.simulate(request) for request in requests]

    def install_approved(self, request: Request, approve: Callable[[list[str]], None]) -> None:
        """Install, after giving `approve` the names of what would arrive. An error there stops it.

        If nothing would arrive, it is not called.
        """
        if arriving := self.simulate(request):
            approve(list(arriving))
            self.install(request)

    # Not every package manager has the rest.

    def busy_with(self) -> str:
        """Name whoever holds the package manager's lock, or return ""."""
        return ""

    def unfinished(self) -> list[str]:
        return []

    def held(self) -> set[str]:
        return set()

    def automatic(self) -> set[str]:
        return set()

    def mark(self, names: Collection[str], automatic: bool) -> None:
        return

    def with_leftover_settings(self) -> set[str]:
        return set()

    def with_edited_settings(self, names: Collection[str]) -> set[str]:
        return set()

    def with_missing_files(self, names: Collection[str]) -> list[str]:
        return []

    def restore_missing_files(self, names: Collection[str]) -> bool:
        return False
