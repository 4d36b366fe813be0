"""Fills root's own copy of a kit, with each file checked. It needs only the standard library."""

import json
import os
import shutil
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gemma3n_setup.common import kit_layout
from gemma3n_setup.common.errors import Failure, plain_errors
from gemma3n_setup.common.files import require_room, write_atomically
from gemma3n_setup.common.hashing import sha256_of
from gemma3n_setup.module_utils.apt_kit import APT_STATE, DISTRIBUTIONS_SOURCES
from gemma3n_setup.module_utils.host import make_folder
from gemma3n_setup.provision.bootstrap.lock import lock_out_others

# In what a fleet's controller sends: the files' sizes and hashes, and pieces named OFFSET/PATH.
WANTED, PIECES = "wanted.json", "pieces/"
ARRIVING = ".arriving"


@dataclass(frozen=True)
class Intake:
    # Each file's size and SHA-256, by a path that the manifest's reader has checked.
    files: Mapping[str, tuple[int, str]]
    folder: Path = kit_layout.ROOTS_COPY

    def begin(self, manifest: bytes, sources: str) -> list[str]:
        """Keep what an earlier run has brought in, drop the rest, and return what is missing."""
        make_folder(self.folder)
        shutil.rmtree(self.folder / APT_STATE, ignore_errors=True)
        for path in filter(Path.is_file, list(self.folder.rglob("*"))):
            wanted = self.files.get(str(path.relative_to(self.folder)))
            if wanted is None or sha256_of(path) != wanted[1]:
                path.unlink()
        missing = [name for name in self.files if not (self.folder / name).exists()]
        require_room(self.folder, sum(self.files[name][0] for name in missing), "The kit's copy")
        write_atomically(self.folder / kit_layout.MANIFEST, manifest)
        write_atomically(self.folder / DISTRIBUTIONS_SOURCES, sources.encode())
        return missing

    def arriving(self) -> Path:
        """Return the file to fill. Only root may read what has not been checked yet."""
        (self.folder / ARRIVING).touch(0o600)
        return self.folder / ARRIVING

    def accept(self, name: str, sha256: str) -> None:
        """Give the arrived file its name, if it has the manifest's hash. apt reads it as _apt."""
        arrived = self.arriving()
        if sha256 != self.files[name][1]:
            arrived.unlink()
            raise Failure(f"The kit's {name} is not as its manifest says. Run kit check on it.")
        make_folder((self.folder / name).parent)
        arrived.chmod(0o644)
        arrived.replace(self.folder / name)


def begin_on_host(sources: str) -> None:
    """Print the files that this host lacks, of the kit in the archive that this came from."""
    with plain_errors(), zipfile.ZipFile(sys.path[0]) as archive:
        print(json.dumps(_intake_for(archive).begin(archive.read(kit_layout.MANIFEST), sources)))


def receive_on_host() -> None:
    """Take in the pieces of the archive that this came from. A file's pieces come in order."""
    with plain_errors(), zipfile.ZipFile(sys.path[0]) as archive:
        intake = _intake_for(archive)
        for piece in (name for name in archive.namelist() if name.startswith(PIECES)):
            offset, _, name = piece.removeprefix(PIECES).partition("/")
            with intake.arriving().open("ab") as file:
                file.truncate(int(offset))
                file.write(archive.read(piece))
            if intake.arriving().stat().st_size >= intake.files[name][0]:
                intake.accept(name, sha256_of(intake.arriving()))
        print("received")


def _intake_for(archive: zipfile.ZipFile) -> Intake:
    os.umask(0o022)
    lock_out_others()
    return Intake(json.loads(archive.read(WANTED)))
