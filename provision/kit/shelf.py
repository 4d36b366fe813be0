"""Keeps count of the files in a kit that is being made."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from pathlib import Path

from gemma3n_setup.common.files import require_room
from gemma3n_setup.common.hashing import sha256_of
from gemma3n_setup.profiles.downloads import Download
from gemma3n_setup.profiles.fetching import fetch
from gemma3n_setup.provision.kit.checking import entries_in
from gemma3n_setup.provision.kit.manifest import FOLDERS, File

CONNECTIONS = 4


@dataclass
class Shelf:
    folder: Path
    files: dict[str, File] = field(default_factory=dict)

    def add(self, path: Path, sha256: str = "") -> None:
        """Count a file that is in place, and hash it unless that has just been done."""
        entry = File(path.stat().st_size, sha256 or sha256_of(path))
        self.files[str(path.relative_to(self.folder))] = entry

    def write(self, name: str | Path, content: bytes, mode: int = 0o644) -> None:
        """Write a small file plainly, since no file counts until the manifest is in place."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(mode)
        path.write_bytes(content)
        self.add(path, hashlib.sha256(content).hexdigest())

    def fetch(self, wanted: Iterable[tuple[str, Download]]) -> None:
        """Fetch each download to its path in the kit. What an earlier run fetched is kept."""
        places = {self.folder / name: one for name, one in wanted if name not in self.files}
        absent = sum(one.size for path, one in places.items() if not path.exists())
        require_room(self.folder, absent, "The kit")
        with ThreadPool(CONNECTIONS) as pool:  # unlike an executor, it does not hold up Ctrl-C
            for path in pool.imap(lambda path: fetch(places[path], path), places):
                self.add(path, places[path].sha256)

    def drop_the_rest(self) -> None:
        """Remove from the kit's own folders what only an earlier run wanted, and any lock."""
        for top in (self.folder / name for name in FOLDERS):
            for path in [top / name for name in entries_in(top)]:
                if str(path.relative_to(self.folder)) not in self.files:
                    path.unlink()
            for path in sorted((top, *top.rglob("*")), reverse=True):
                with suppress(OSError):  # it is a file, or holds one
                    path.rmdir()
