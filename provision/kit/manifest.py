"""Defines and opens a kit's manifest. docs/kit.md has the format."""

import hashlib
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from gemma3n_setup.common import kit_layout
from gemma3n_setup.common.errors import UNPARSABLE, BadInput
from gemma3n_setup.common.files import read_input
from gemma3n_setup.common.itself import PACKAGES
from gemma3n_setup.profiles.downloads import Replacement
from gemma3n_setup.profiles.profile import Mirror, Profile

FORMAT, VERSION, LIMIT_MIB = "gemma3n-setup kit", 1, 16
FOLDERS = (kit_layout.TOOL, *kit_layout.SUPPLY_FOLDERS)
Sha256 = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


class File(msgspec.Struct, frozen=True):
    size: Annotated[int, msgspec.Meta(ge=0)]
    sha256: Sha256


class _Heading(msgspec.Struct):
    format: str
    version: int


class Manifest(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    made_on: date
    tool: str
    tool_digest: Sha256
    # The name of an entry of distributions.toml.
    release: str
    python: str
    chips: list[str]
    profile: Profile
    # A label for each supply that it has.
    holds: list[str]
    # What it goes without, and why.
    notes: list[str] = []
    # By their paths inside the kit.
    files: dict[str, File]

    def __post_init__(self) -> None:
        for name in self.files:
            if not _is_inside(name):
                raise ValueError(f"{name[:200]!r} cannot be a file of a kit")


def _is_inside(name: str) -> bool:
    top, *rest = name.split("/")
    is_plain = name.isprintable() and not {"", ".", ".."} & {*rest}
    return is_plain and (top in FOLDERS if rest else top == kit_layout.LAUNCHER)


@dataclass(frozen=True)
class Kit:
    folder: Path
    manifest: Manifest
    # The manifest as it was read.
    content: bytes

    @property
    def fingerprint(self) -> str:
        """Return the one hash that stands for every file."""
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def supplies(self) -> dict[str, File]:
        """Return the files that setup reads."""
        files = self.manifest.files.items()
        return {at: one for at, one in files if at.partition("/")[0] in kit_layout.SUPPLY_FOLDERS}

    def own_profile(self) -> Profile:
        """Return the profile that the kit was made for, unless the kit would vouch for itself.

        Whoever runs the kit's own copy of the tool has trusted all of it already.
        """
        profile = without_addresses(self.manifest.profile)
        pins = [name for name, one in profile.downloads.items() if one.sha256]
        pins += [name for name, one in profile.repositories.items() if one.fingerprint]
        pins += ["llama_server"] if profile.llama_server else []
        if pins and PACKAGES.parent.resolve() != self.folder.resolve():
            raise BadInput(
                f"The kit's profile replaces what setup trusts for {', '.join(pins)}, and a kit"
                " cannot vouch for that itself. Give your own copy of the profile with --profile."
            )
        return profile


def without_addresses(profile: Profile) -> Profile:
    """Return a profile as a kit keeps it. Any address may hold a password or a token."""
    return replace(
        profile.without_network(),
        ca_bundle="",
        npu_kernel=replace(profile.npu_kernel, wheels=""),
        downloads={name: Replacement(sha256=one.sha256) for name, one in profile.downloads.items()},
        repositories={
            name: Mirror(fingerprint=one.fingerprint) for name, one in profile.repositories.items()
        },
    )


def open_kit(folder: Path) -> Kit:
    """Read a kit's manifest. Its other files are not looked at."""
    path = folder / kit_layout.MANIFEST
    if not path.is_file():
        raise BadInput(f"{folder} is not a kit, or is not finished: it has no {path.name}.")
    content = read_input(path, LIMIT_MIB)
    try:
        heading = msgspec.json.decode(content, type=_Heading)
        if heading.format != FORMAT:
            raise BadInput(f"{path} is not the manifest of a gemma3n-setup kit.")
        if heading.version > VERSION:
            raise BadInput(f"{path} is from a newer gemma3n-setup. Run the one in the kit.")
        return Kit(folder.absolute(), msgspec.json.decode(content, type=Manifest), content)
    except UNPARSABLE as error:
        raise BadInput(f"{path} is damaged: {error}.") from error
