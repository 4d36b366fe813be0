"""Unpacks upstream's release archive of llama.cpp, and tries what came out of it.

The archive is one folder with every program and library in it. They find each other through
$ORIGIN and /proc/self/exe, so that folder may have any name (.github/workflows/release.yml).
"""

import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import require_room
from gemma3n_setup.inference.llama_cpp.llama_server import environment

START_SECONDS = 30


def unpack_programs(archive: Path, folder: Path) -> None:
    """Put llama-server and the files beside it in a new folder, with none of the archive's paths.

    tarfile's own "data" filter is missing before Python 3.11.4.
    """
    try:
        with tarfile.open(archive) as packed, TemporaryDirectory(dir=folder.parent) as scratch:
            # Each file is taken as it comes, since going back would decompress the archive again.
            for member in packed:
                _copy_out(packed, member, Path(scratch, str(member.offset)))
            members = _beside_the_server(packed.getmembers())
            folder.mkdir()
            for name, member in members.items():
                _put_in_place(member, Path(scratch, str(member.offset)), folder / name)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise Failure("Upstream's llama.cpp is not a whole tar archive.") from error


def _copy_out(packed: tarfile.TarFile, member: tarfile.TarInfo, copy: Path) -> None:
    if member.isfile() and (source := packed.extractfile(member)):
        require_room(copy.parent, member.size, "llama.cpp")
        with source, copy.open("xb") as file:
            shutil.copyfileobj(source, file)
        copy.chmod(0o755 if member.mode & 0o100 else 0o644)


def _beside_the_server(members: list[tarfile.TarInfo]) -> dict[str, tarfile.TarInfo]:
    files = {PurePosixPath(member.name): member for member in members if not member.isdir()}
    home = next((path.parent for path in files if path.name == "llama-server"), None)
    if home is None:
        raise Failure("Upstream's llama.cpp archive holds no llama-server.")
    return {path.name: member for path, member in files.items() if path.parent == home}


def _put_in_place(member: tarfile.TarInfo, copy: Path, target: Path) -> None:
    if member.issym() and _is_plain_name(member.linkname) and _is_plain_name(target.name):
        target.symlink_to(member.linkname)
    elif member.isfile() and _is_plain_name(target.name):
        copy.rename(target)
    else:
        raise Failure(
            f"Upstream's llama.cpp archive holds {member.name[:200]!r}, which is neither a plain"
            " file nor a link to one beside it."
        )


def _is_plain_name(name: str) -> bool:
    return "/" not in name and name not in ("", ".", "..")


def require_start(server: Path) -> None:
    """Check that the machine has the libraries that the server needs. Vulkan's may come later."""
    try:
        done = process.run([server, "--version"], START_SECONDS, env=environment())
    except OSError as error:
        raise Failure(f"Upstream's llama.cpp does not start here: {error.strerror}.") from error
    if done.status != 0:
        complaint = done.complaint().replace(f"{server.parent}/", "").rstrip(".")
        raise Failure(f"Upstream's llama.cpp does not start here: {complaint[:300]}.")
