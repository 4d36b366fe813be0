"""Fetches a Download, with resume, progress and its hash."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import building
from gemma3n_setup.common.kit_layout import DOWNLOADS, kit_in_use
from gemma3n_setup.profiles.downloads import Download, Replacement, pinned

MIRROR_VARIABLE = "GEMMA3N_MIRROR"
# An address that never answers must give way to the next within seconds.
CONNECT_SECONDS, SILENCE_SECONDS, WHOLE_SECONDS = 5, 30, 3600
# A profile may name another file than the pinned one, so the size is only a guide.
SIZE_ALLOWANCE = 256 << 20
CHUNK_BYTES = 1 << 16
PARTIAL_CONTENT, RANGE_NOT_SATISFIABLE = 206, 416
MISMATCH = "the file does not match its pinned"
# Hears how many more bytes have arrived.
Advance = Callable[[int], None]


class AddressFailed(Exception):
    """Says why one address did not give the file, and never shows its password."""


def fetch_pinned(
    name: str, replacements: Mapping[str, Replacement], target: Path, advance: Advance | None = None
) -> Path:
    """Fetch a pinned download from wherever it is located."""
    return fetch(located(name, replacements), target, advance)


def located(name: str, replacements: Mapping[str, Replacement]) -> Download:
    """Return a pinned download at the profile's address, or else the mirror, or else its home."""
    download, mirror = pinned(name, replacements), os.environ.get(MIRROR_VARIABLE)
    if mirror and not replacements.get(name, Replacement()).address:
        return download.on_mirror(mirror)
    return download


def fetch(download: Download, target: Path, advance: Advance | None = None) -> Path:
    """Put the file at `target` once its hash is right. An interrupted download is resumed."""
    if kit := kit_in_use():
        download = replace(download, addresses=[(kit / DOWNLOADS / download.name).as_uri()])
    partial, problems = target.with_name(f".{target.name}.partial"), []
    with building(target):
        if _has_hash(target, download):
            return target
        for address in download.addresses:
            try:
                _complete(download, address, partial, advance or (lambda _: None))
            except AddressFailed as problem:
                problems.append(f"{_host_of(address)}: {problem}")
            else:
                return partial.replace(target)
    raise Failure(f"Cannot download {download.name} from {'; nor from '.join(problems)}.")


def _has_hash(path: Path, download: Download) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if download.sha256:
            return hashlib.file_digest(file, "sha256").hexdigest() == download.sha256
        blob = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
        return hashlib.file_digest(file, lambda: blob).hexdigest() == download.git_blob


def _host_of(address: str) -> str:
    """Return the part of an address that is safe to show. Its path may hold a token."""
    return address.partition("//")[2].rpartition("@")[2].partition("/")[0] or "a local folder"


def _complete(download: Download, address: str, partial: Path, advance: Advance) -> None:
    """Fill the partial file, starting afresh if what an earlier run left there spoils it."""
    for _ in range(2 if partial.exists() else 1):
        _append_the_rest(address, partial, download.size + SIZE_ALLOWANCE, advance)
        if _has_hash(partial, download):
            return
        partial.unlink()
    raise AddressFailed(f"{MISMATCH} {'SHA-256' if download.sha256 else 'id in git'}")


def _append_the_rest(address: str, partial: Path, most_bytes: int, advance: Advance) -> None:
    deadline = time.monotonic() + WHOLE_SECONDS
    held = partial.stat().st_size if partial.exists() else 0
    opener = _open_file if address.startswith("file:") else _open_http
    with opener(address, held) as (start, chunks), partial.open("ab" if start else "wb") as file:
        advance(start)
        for chunk in chunks:
            file.write(chunk)
            advance(len(chunk))
            if file.tell() > most_bytes:
                partial.unlink()
                raise AddressFailed("the file is far larger than the pinned one")
            if time.monotonic() > deadline:
                raise AddressFailed(f"it did not arrive within {WHOLE_SECONDS} s")


@contextmanager
def _open_file(address: str, _held: int) -> Iterator[tuple[int, Iterator[bytes]]]:
    path = Path(unquote(urlsplit(address).path))
    if not path.is_file():
        raise AddressFailed(f"there is no file {path}")
    with path.open("rb") as file:
        yield 0, iter(lambda: file.read(CHUNK_BYTES), b"")


@contextmanager
def _open_http(address: str, held: int) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Yield the offset at which the server's reply starts, and that reply in pieces."""
    import httpx2

    # A range counts the bytes as they are sent, so they must not be compressed on the way.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    # The library's own messages can hold a proxy's password, so they are never shown.
    try:
        timeout = httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
        client = httpx2.Client(headers=headers, timeout=timeout, follow_redirects=True)
    except (OSError, ValueError, httpx2.InvalidURL) as error:
        raise AddressFailed("a proxy variable or the CA bundle cannot be used") from error
    try:
        with client, client.stream("GET", address) as reply:
            if held and reply.status_code == RANGE_NOT_SATISFIABLE:
                yield held, iter(())  # all of it is here already
            elif reply.is_success:
                yield held if reply.status_code == PARTIAL_CONTENT else 0, reply.iter_bytes()
            else:
                raise AddressFailed(f"HTTP {reply.status_code}")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise AddressFailed(
            f"{type(error).__name__}. Check the network, the proxy and the CA bundle"
        ) from error
