"""Compares a kit's folder with its manifest."""

import os
from collections.abc import Iterator
from datetime import date
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Literal

import msgspec

from gemma3n_setup.common.hashing import sha256_of
from gemma3n_setup.common.kit_layout import MANIFEST
from gemma3n_setup.provision.kit.manifest import File, Kit

LARGEST_ON_FAT32 = (4 << 30) - 1
THREADS = 4
State = Literal["changed", "missing", "foreign"]


class Problem(msgspec.Struct):
    file: str
    state: State


class KitReport(msgspec.Struct, kw_only=True):
    schema: int = 1
    folder: str
    fingerprint: str
    made_on: date
    tool: str
    release: str
    python: str
    chips: list[str]
    profile: str
    files: int
    bytes: int
    notes: list[str]
    problems: list[Problem]


def entries_in(folder: Path) -> Iterator[str]:
    """Yield the path of all that is not a folder. No link is followed."""
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (str(Path(parent, name).relative_to(folder)) for name in (*files, *links))


def problems_in(kit: Kit) -> list[Problem]:
    """Hash every file, and return those that are not as the manifest says."""
    listed, present = kit.manifest.files, {*entries_in(kit.folder)} - {MANIFEST}

    def state_of(name: str) -> State | None:
        if name not in listed:
            return "foreign"
        if name not in present:
            return "missing"
        return None if _is_intact(kit.folder / name, listed[name]) else "changed"

    # Largest first, so that the other files are hashed while a model is.
    names = [*sorted(listed, key=lambda name: -listed[name].size), *(present - listed.keys())]
    with ThreadPool(THREADS) as pool:
        states = dict(zip(names, pool.imap(state_of, names), strict=True))
    return [Problem(name, state) for name, state in sorted(states.items()) if state]


def _is_intact(path: Path, wanted: File) -> bool:
    is_plain = path.is_file() and not path.is_symlink()
    return is_plain and path.stat().st_size == wanted.size and sha256_of(path) == wanted.sha256


def report_on(kit: Kit, problems: list[Problem]) -> KitReport:
    manifest = kit.manifest
    too_large = [name for name, one in manifest.files.items() if one.size > LARGEST_ON_FAT32]
    warnings = [
        f"{name} is over 4 GiB, so it does not fit on FAT32. Use exFAT or ext4."
        for name in too_large
    ]
    return KitReport(
        folder=str(kit.folder),
        fingerprint=kit.fingerprint,
        made_on=manifest.made_on,
        tool=manifest.tool,
        release=manifest.release,
        python=manifest.python,
        chips=manifest.chips,
        profile=manifest.profile.name,
        files=len(manifest.files),
        bytes=sum(one.size for one in manifest.files.values()),
        notes=[*manifest.notes, *warnings],
        problems=problems,
    )
