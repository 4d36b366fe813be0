"""Finds the packages that a machine must upgrade along with those in a kit, if it has them.

Packages of one source often need each other's exact version. A snapshot does not say which of them
are installed, so a kit takes each that is likely to be.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

LARGEST_BYTES = 5 << 20
UNLIKELY = re.compile(r"-(dbg|dbgsym|doc|tests?|examples|source|cross)$|^lib(x?32|64)")
FIELD = re.compile(rb"(?m)^(Package|Source|Version|Depends|Pre-Depends|Filename|Size|SHA256): (.*)")
CHUNK_BYTES = 1 << 20


class Listed(NamedTuple):
    name: str
    # The source package and its version.
    source: tuple[str, str]
    # The packages that it needs in one exact version.
    bound_to: frozenset[str]
    file: str
    size: int
    sha256: str


def listed_in(index: Path, folders: Collection[bytes]) -> Iterator[Listed]:
    """Yield an uncompressed list's packages in these folders of a pool. A source has just one."""
    for stanza in _stanzas_in(index):
        if (
            stanza.partition(b"\nFilename: ")[2].partition(b"\n")[0].rpartition(b"/")[0]
            not in folders
        ):
            continue
        fields = {key.decode(): value.decode() for key, value in FIELD.findall(stanza)}
        if fields.keys() >= {"Package", "Version", "Filename", "Size", "SHA256"}:
            source, _, version = fields.get("Source", fields["Package"]).partition(" (")
            depends = f"{fields.get('Depends', '')}, {fields.get('Pre-Depends', '')}"
            yield Listed(
                fields["Package"],
                (source, version.rstrip(")") or fields["Version"]),
                frozenset(
                    re.findall(r"([\w.+-]+)(?::any)? \(= ", depends) if "(= " in depends else ()
                ),
                fields["Filename"],
                int(fields["Size"]),
                fields["SHA256"],
            )


def _stanzas_in(index: Path) -> Iterator[bytes]:
    rest = b""
    with index.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            *whole, rest = (rest + chunk).split(b"\n\n")
            yield from whole
    yield rest


def siblings_of(held: Collection[str], packages: Iterable[Listed]) -> list[Listed]:
    """Return what exact versions tie to the held packages, which are given by their SHA-256."""
    families: dict[tuple[str, str], list[Listed]] = {}
    for one in packages:
        if one.sha256 in held or (one.size <= LARGEST_BYTES and not UNLIKELY.search(one.name)):
            families.setdefault(one.source, []).append(one)
    found = []
    for family in families.values():
        taken = [one for one in family if one.sha256 in held]
        for member in taken:  # it grows
            tied = (
                one for one in family if member.name in one.bound_to or one.name in member.bound_to
            )
            taken += [one for one in tied if one not in taken]
        found += [one for one in taken if one.sha256 not in held]
    return found
