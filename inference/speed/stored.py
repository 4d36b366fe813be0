"""Reads and writes the versioned files that `tune` and `bench` keep in the user's state folder."""

import hashlib
from pathlib import Path
from typing import TypeVar

import msgspec

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import UNPARSABLE, BadInput
from gemma3n_setup.common.files import read_text_input, write_atomically
from gemma3n_setup.inference.speed.platform import Platform


class Versioned(msgspec.Struct, frozen=True):
    version: int


Record = TypeVar("Record", bound=Versioned)


def path_for(folder: str, platform: Platform, fingerprint: str, variant: str = "") -> Path:
    """Return the file for one machine and one model."""
    machine = hashlib.sha256(f"{platform.processor} {platform.igpu}".encode()).hexdigest()
    name = "-".join(filter(None, (machine[:12], fingerprint[:12], variant)))
    return paths.user_state() / folder / f"{name}.json"


def write(path: Path, record: Versioned) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read(path: Path, shape: type[Record], newest: int, what: str) -> Record:
    """Return the record, or refuse one that is damaged or of a later version."""
    text = read_text_input(path, 1)
    try:
        if msgspec.json.decode(text, type=Versioned).version > newest:
            raise BadInput(f"{path} is from a newer gemma3n-setup.")
        return msgspec.json.decode(text, type=shape)
    except UNPARSABLE as error:
        raise BadInput(f"{path} is a damaged {what}: {error}.") from error
