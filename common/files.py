"""Bounded reads and atomic writes."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gemma3n_setup.common.errors import BadInput, Failure

MIB = 1 << 20


def read_input(path: Path, limit_mib: int) -> bytes:
    """Read a file that the user named. "-" is standard input."""
    try:
        with open(0, "rb", closefd=False) if str(path) == "-" else path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which has to be read to tell
            content = file.read(limit_mib * MIB + 1) if size <= limit_mib * MIB else b""
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    if max(size, len(content)) > limit_mib * MIB:
        raise BadInput(f"{path} is larger than the limit of {limit_mib} MiB.")
    return content


def read_text_input(path: Path, limit_mib: int) -> str:
    """The same text, whichever editor saved it."""
    try:
        return read_input(path, limit_mib).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


@contextmanager
def _staging(path: Path, mode: int) -> Iterator[tuple[int, Path]]:
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        yield descriptor, Path(partial)
        os.fchmod(descriptor, mode)
        os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        os.close(descriptor)
        Path(partial).unlink(missing_ok=True)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """A file for someone else to fill. It takes the place of `path` only if the block ends well."""
    with _staging(path, 0o644) as (_, partial):
        yield partial


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    with _staging(path, mode) as (descriptor, _), open(descriptor, "wb", closefd=False) as file:
        file.write(content)


def require_room(folder: Path, size: int, what: str) -> None:
    free = shutil.disk_usage(next(one for one in (folder, *folder.parents) if one.exists())).free
    if free < size:
        raise Failure(
            f"{what} needs {size / 1e9:.2f} GB in {folder}, and {free / 1e9:.2f} GB are free."
        )


def require_writable(path: Path) -> None:
    """Before the slow work whose result is to go there."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise BadInput(f"Cannot write {path}: it is not a regular file.")
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise BadInput(f"Cannot write {path}: its folder is missing or not writable.")


def require_distinct(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """No output may take the place of an input, or of another output."""
    taken = {os.path.realpath(path): "is being read" for path in inputs if path}
    for output in filter(None, outputs):
        if why := taken.get(real := os.path.realpath(output)):
            raise BadInput(f"Cannot write {output}: it {why}. Choose another name.")
        taken[real] = "is named for two outputs"


def write_for_caller(path: Path, content: bytes) -> None:
    """Under sudo, a file in someone's own folder stays theirs. A link there is not followed."""
    write_atomically(path, content)
    if os.geteuid() == 0:
        folder = path.parent.stat()
        os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A folder to fill. It takes the place of `path` only if the block ends well. Hold a lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    work = path.with_name(f".{path.name}.partial")
    shutil.rmtree(work, ignore_errors=True)  # what a killed run left
    work.mkdir(0o700)
    try:
        (work / "new").mkdir()
        yield work / "new"
        if path.exists():
            shutil.move(path, work / "old")  # an overlay file system cannot rename a lower folder
        (work / "new").rename(path)
    finally:
        shutil.rmtree(work, ignore_errors=True)


@contextmanager
def building(path: Path) -> Iterator[None]:
    """Wait for any other process that is building `path`, and keep the next one out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
