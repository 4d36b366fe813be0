"""Hashes and copies files of any size in little memory."""

import errno
import hashlib
import os
import stat
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from io import BufferedReader
from pathlib import Path

CHUNK_BYTES, SYNC_BYTES, NO_LIMIT = 4 << 20, 128 << 20, 1 << 60


def open_plain_file(path: Path) -> BufferedReader:
    """Open a file to read, but never a link, a device or a pipe, which could block for ever."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    return os.fdopen(descriptor, "rb")


def sha256_of(path: Path) -> str:
    """Return a file's SHA-256. A large one does not stay in Linux's cache of files."""
    with open_plain_file(path) as file:
        if os.fstat(file.fileno()).st_size <= CHUNK_BYTES:  # not worth a second thread
            return hashlib.file_digest(file, "sha256").hexdigest()
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_SEQUENTIAL)

        def forget(chunk: memoryview) -> None:
            start = file.tell() - len(chunk)
            os.posix_fadvise(file.fileno(), start, len(chunk), os.POSIX_FADV_DONTNEED)

        return _hash_while_reading(file, NO_LIMIT, forget)


def copy_and_hash(source: Path, target: Path, most_bytes: int = NO_LIMIT) -> str:
    """Copy a file, and return the SHA-256 of the very bytes that were written.

    The disk is kept writing meanwhile, and the copy stays only a little ahead of it. Otherwise a
    model on its way to a slow stick would fill the memory, and push out what other programs use.
    """
    with open_plain_file(source) as old, target.open("wb") as new, ThreadPoolExecutor(1) as helper:
        syncs: list[Future[None]] = []

        def wait_for_disk() -> None:
            if syncs:  # Linux reports a failed write once, so the caller's sync would miss it
                syncs[-1].result()

        def write(chunk: memoryview) -> None:
            new.write(chunk)
            if new.tell() > (len(syncs) + 1) * SYNC_BYTES:
                wait_for_disk()
                syncs.append(helper.submit(_move_to_disk, new.fileno()))

        sha256 = _hash_while_reading(old, most_bytes, write)
        wait_for_disk()
    return sha256


def _move_to_disk(descriptor: int) -> None:
    """Store what has been written, and free its memory. A later check then reads the disk."""
    os.fdatasync(descriptor)
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _hash_while_reading(
    file: BufferedReader, most_bytes: int, use: Callable[[memoryview], None]
) -> str:
    """Return a file's SHA-256. One core hashes each chunk while another uses it and reads on."""
    digest, size = hashlib.sha256(), min(CHUNK_BYTES, os.fstat(file.fileno()).st_size + 1)
    free, busy = memoryview(bytearray(size)), memoryview(bytearray(size))
    with ThreadPoolExecutor(1) as helper:
        count = file.readinto(free[:most_bytes])
        while count:
            free, busy = busy, free
            hashing = helper.submit(digest.update, busy[:count])
            use(busy[:count])
            count = file.readinto(free[: most_bytes - file.tell()])
            hashing.result()
    return digest.hexdigest()
