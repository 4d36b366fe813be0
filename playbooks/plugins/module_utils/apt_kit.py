"""Gives apt the repositories in root's copy of an offline kit, and no others."""

import os
from pathlib import Path
from typing import Any

from . import apt_keys
from .apt_private import PrivateApt, source_text
from .host import HostError, replace_file

KIT_VARIABLE = "GEMMA3N_KIT"
# In a kit: a folder for each repository, and in a third party's its key.
REPOSITORIES, KEY = "apt", "key.gpg"
# Only in root's copy. The tool writes the distribution's sources, so a kit cannot choose their key.
DISTRIBUTIONS_SOURCES, APT_STATE = "distribution.sources", "apt-state"


def is_in_use() -> bool:
    return bool(os.environ.get(KIT_VARIABLE))


def _kit() -> Path:
    return Path(os.environ[KIT_VARIABLE])


def _apt() -> PrivateApt:
    return PrivateApt(_kit() / APT_STATE)


def options() -> list[str]:
    """Return the options that keep an apt program to the kit, if one is in use."""
    if not is_in_use():
        return []
    if not _apt().source_file("distribution").exists():
        _apt().configure({"Acquire::By-Hash": "false"})
        _apt().add_sources("distribution", (_kit() / DISTRIBUTIONS_SOURCES).read_text())
    return _apt().options


def add_third_party(repository: dict[str, Any]) -> None:
    """Add a third party's packages, once the kit's key for them has the pinned fingerprint."""
    name, apt = repository["name"], _apt()
    folder, keyring = _kit() / REPOSITORIES / name, apt.folder / f"{name}.gpg"
    if not (folder / KEY).exists():
        raise HostError(f"The kit lacks the repository {name}.")
    options()
    if not apt.source_file(name).exists():
        key = apt_keys.pinned_key((folder / KEY).as_uri(), repository["fingerprint"])
        replace_file(keyring, key, 0o644)
        suite, components = repository["suite"], repository["components"]
        apt.add_sources(name, source_text(f"file:{folder}", suite, components, keyring))
    apt.pin_third_party(repository)
