"""Finds apt's sources, keys and pins, and tells which of those files are setup's."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .host import HEADER
from .logins import without_logins

APT = Path("/etc/apt")
OWN_PREFIX = "gemma3n-setup-"
ONE_LINE_ENTRY = re.compile(r"(?m)^[ \t]*deb(?:-src)?[ \t]+(?:\[[^]]*\][ \t]*)?(\S+)[ \t]+(\S+)")
# The spellings of false that apt's StringToBool takes.
SWITCHED_OFF = ("no", "false", "without", "off", "disable", "0")


@dataclass(frozen=True)
class Entry:
    """Identifies a repository as apt does, ignoring the scheme and a final slash."""

    place: str
    suite: str

    @classmethod
    def of(cls, uri: str, suite: str) -> "Entry":
        return cls(uri.partition(":")[2].strip("/").rpartition("@")[2], suite)


def apt_name(name: str) -> str:
    """Return a package's name as apt writes it, with its architecture only if that is foreign."""
    return name.removesuffix(":amd64").removesuffix(":all")


def source_files() -> list[Path]:
    folder = APT / "sources.list.d"
    files = (
        APT / "sources.list",
        *sorted(folder.glob("*.list")),
        *sorted(folder.glob("*.sources")),
    )
    # Undo shows its plan without root, and a source with a password may be root's alone.
    return [file for file in files if file.is_file() and os.access(file, os.R_OK)]


def text_of(file: Path) -> str:
    return file.read_text(errors="replace")


def stanzas_in(file: Path) -> Iterator[dict[str, str]]:
    """Yield each stanza of a deb822 file, with its fields' names in lower case."""
    text = re.sub(r"(?m)^#.*\n?", "", text_of(file))
    for stanza in re.split(r"\n\n+", text):
        fields = re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", stanza)
        if fields:
            yield {name.lower(): value.strip() for name, value in fields}


def entries_in(file: Path) -> set[Entry]:
    """Return the repositories that a source file enables, in either of apt's formats."""
    if file.suffix != ".sources":
        return {Entry.of(*found) for found in ONE_LINE_ENTRY.findall(text_of(file))}
    return {
        Entry.of(uri, suite)
        for stanza in stanzas_in(file)
        if stanza.get("enabled", "").lower() not in SWITCHED_OFF
        for uri in stanza.get("uris", "").split()
        for suite in stanza.get("suites", "").split()
    }


def files_naming(keyring: Path) -> list[Path]:
    return [file for file in source_files() if str(keyring) in text_of(file)]


def is_setups(file: Path) -> bool:
    return file.is_file() and text_of(file).startswith(HEADER)


def pin_of(name: str) -> Path:
    return APT / f"preferences.d/{OWN_PREFIX}{name}.pref"


def private_source_of(name: str) -> Path:
    """Return the source file of a repository whose own instructions name none."""
    return APT / f"sources.list.d/{OWN_PREFIX}{name}.sources"


def private_keyring_of(name: str) -> Path:
    return APT / f"keyrings/{OWN_PREFIX}{name}.gpg"


def source_of(repository: dict[str, Any]) -> Path:
    """Return the file that the third party's instructions write, unless that is the owner's."""
    if not repository["source_name"]:
        return private_source_of(repository["name"])
    usual = APT / "sources.list.d" / str(repository["source_name"])
    if usual.exists() and not is_setups(usual):
        return usual.with_name(OWN_PREFIX + usual.name)
    return usual


def source_text(uri: str, suite: str, components: list[str], keyring: str) -> bytes:
    # add-apt-repository compares addresses as text, and its own end in a slash.
    fields = {
        "Types": "deb",
        "URIs": without_logins(uri).rstrip("/") + "/",
        "Suites": suite,
        "Components": " ".join(components),
        "Signed-By": keyring,
    }
    lines = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    return (HEADER + lines).encode()


def third_party_priorities(repository: dict[str, Any]) -> dict[str, int]:
    """Return the pin's priority for each pattern of package names.

    Below 100, a package can be installed but replaces none. Below 0, it cannot be installed.
    """
    named = {" ".join(repository["allow"]): 500, " ".join(repository["deny"]): -1}
    return {names: priority for names, priority in named.items() if names} | {"*": 50}


def pin_text(which: str, priorities: dict[str, int]) -> bytes:
    stanzas = (
        f"Package: {names}\nPin: {which}\nPin-Priority: {n}\n" for names, n in priorities.items()
    )
    return (HEADER + "\n".join(stanzas)).encode()
