"""Unpacks FastFlowLM's portable release under /opt, for all users. Root runs none of it."""

import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import building, require_room, staged_folder
from gemma3n_setup.profiles.downloads import Replacement, pinned
from gemma3n_setup.profiles.fetching import MISMATCH, fetch_pinned

DOWNLOAD = "fastflowlm"
NEEDED_FILES = ("flm", "flm-real", "model_list.json", "model_info.json")
REPLACED = (
    "Its makers can replace a release's files. If you trust the new one, give its sha256 under"
    " [downloads.fastflowlm] in a profile."
)


def is_installed(replacements: Mapping[str, Replacement], folder: Path = paths.FASTFLOWLM) -> bool:
    """Tell whether the folder holds the pinned release, with the files that it cannot lack."""
    source = folder / paths.FASTFLOWLM_SOURCE.name
    is_whole = all(path.is_file() for path in (source, *(folder / name for name in NEEDED_FILES)))
    return is_whole and source.read_text().strip() == pinned(DOWNLOAD, replacements).sha256


def install(replacements: Mapping[str, Replacement], folder: Path = paths.FASTFLOWLM) -> None:
    """Fetch the release, and put it in the folder's place once all of it is unpacked."""
    archive = folder.with_name("downloads") / "fastflowlm.tar.gz"
    try:
        fetch_pinned(DOWNLOAD, replacements, archive)
    except Failure as failure:
        if MISMATCH not in str(failure):
            raise
        raise Failure(f"{failure} {REPLACED}") from failure
    with building(folder), staged_folder(folder) as new:
        _unpack(archive, new)
        _link_libraries(new / "lib")
        sha256 = pinned(DOWNLOAD, replacements).sha256
        (new / paths.FASTFLOWLM_SOURCE.name).write_text(f"{sha256}\n")
        for path in (new, *new.rglob("*")):
            if not path.is_symlink():
                path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
    archive.unlink()


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with tarfile.open(archive) as packed:
            require_room(folder, sum(member.size for member in packed), "FastFlowLM")
            # The filter drops owners and special modes, and refuses what leads out of the folder.
            packed.extractall(folder, filter="data")
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise Failure(f"FastFlowLM's archive cannot be unpacked: {error}.") from error
    if missing := [name for name in NEEDED_FILES if not (folder / name).is_file()]:
        raise Failure(f"That is not a portable FastFlowLM that pins its models: no {missing[0]}.")


def _link_libraries(folder: Path) -> None:
    """Make the links that its wrapper makes on a first run, which no user could make here."""
    links = folder / "x86_64-linux-gnu"
    if not links.exists():
        links.mkdir(parents=True)
        for library in folder.glob("libxrt*.so*"):
            (links / library.name).symlink_to(f"../{library.name}")
