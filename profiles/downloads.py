"""Lists the files that this tool downloads itself, each pinned by its hash."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from msgspec.structs import replace

from gemma3n_setup.profiles.knowledge import HERE, Record, load

ADDRESS = re.compile(r"(https?|file):[!-~]+")


class Download(Record, frozen=True):
    name: str
    # Tried in order.
    addresses: list[str]
    sha256: str
    # In bytes. The hash decides whether a file is right, so an estimate will do.
    size: int
    licence: str
    # In place of the SHA-256, where a publisher pins a small file only by its id in git.
    git_blob: str = ""

    def on_mirror(self, mirror: str) -> "Download":
        """Return the same download, taken only from a folder that holds it as NAME/FILE."""
        file = PurePosixPath(urlsplit(self.addresses[0]).path).name
        return replace(self, addresses=[f"{mirror.rstrip('/')}/{self.name}/{file}"])


class Replacement(Record, frozen=True):
    """Holds a profile's own address for one download, and its hash if it is another file."""

    address: str = ""
    sha256: str = ""

    def __post_init__(self) -> None:
        if self.address and not ADDRESS.fullmatch(self.address):
            raise ValueError(f"address: {self.address!r} is not an http, https or file address")
        if not re.fullmatch(r"([0-9A-Fa-f]{64})?", self.sha256):
            raise ValueError("sha256: it has 64 hexadecimal digits")


@cache
def downloads() -> dict[str, Download]:
    """Return every pinned download by its name."""
    files = sorted((HERE / "download_records").glob("*.toml"))
    tables = (load(file, dict[str, list[Download]]) for file in files)
    return {download.name: download for table in tables for download in table["downloads"]}


def pinned(name: str, replacements: Mapping[str, Replacement]) -> Download:
    """Return the download of this name, with what a profile replaces in it."""
    download, chosen = downloads()[name], replacements.get(name, Replacement())
    return replace(
        download,
        addresses=[chosen.address] if chosen.address else download.addresses,
        sha256=chosen.sha256.lower() or download.sha256,
    )
