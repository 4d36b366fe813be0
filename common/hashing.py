"""Hashes and copies files of any size in little memory."""

import errno
import hashlib
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from io import BufferedReader
from pathlib import Path

CHUNK_BYTES = 4 << 20


def open_plain_file(path: Path) -> BufferedReader:
    """Open a file to read, but never a link, a device or a pipe, which could block for ever."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    return os.fdopen(descriptor, "rb")


def sha256_of(path: Path) -> str:
    with open_plain_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy_and_hash(source: Path, target: Path, most_bytes: int = 1 << 60) -> str:
    """Copy a file, and return the SHA-256 of the very bytes that were written."""
    digest = hashlib.sha256()
    with open_plain_file(source) as old, target.open("wb") as new, ThreadPoolExecutor(1) as helper:
        while chunk := old.read(min(CHUNK_BYTES, most_bytes - new.tell())):
            hashing = helper.submit(digest.update, chunk)
            new.write(chunk)
            hashing.result()
    return digest.hexdigest()
