"""Runs apt on sources, pins and lists of its own, and leaves those of the machine alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import apt_files
from .host import HostError, attempt, make_folder, replace_file
from .logins import without_logins

# The owner's hooks would rebuild the machine's own databases from these lists, or go online.
CLEARED = (
    *("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success"),
    *("APT::Update::Post-Invoke-Stats", "APT::Default-Release"),
)
SETTINGS = {
    "Acquire::AllowInsecureRepositories": "false",
    "APT::Get::AllowUnauthenticated": "false",
    # Otherwise each machine's id decides which version it gets.
    "APT::Get::Always-Include-Phased-Updates": "true",
    # Otherwise apt also upgrades whatever else one machine has from the same source package.
    "APT::Get::Upgrade-By-Source-Package": "false",
}
PLACES = {
    "Dir::Etc::SourceList": "none.list",
    "Dir::Etc::SourceParts": "sources",
    "Dir::Etc::Preferences": "none.pref",
    "Dir::Etc::PreferencesParts": "pins",
    "Dir::State::Lists": "lists",
    "Dir::Cache::PkgCache": "pkgcache.bin",
    "Dir::Cache::SrcPkgCache": "srcpkgcache.bin",
}
Index = dict[str, str]


def source_text(uri: str, suite: str, components: Sequence[str], keyring: Path) -> str:
    """Return one source. Its signature must hold, but not its date, since a kit is kept."""
    fields = {
        "Types": "deb",
        "URIs": uri,
        "Suites": suite,
        "Components": " ".join(components),
        "Architectures": "amd64",
        "Targets": "Packages",
        "Signed-By": keyring,
        "Check-Valid-Until": "no",
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items()) + "\n"


@dataclass(frozen=True)
class PrivateApt:
    folder: Path

    @property
    def options(self) -> list[str]:
        """Return the options that go after an apt program's name. It reads this file last."""
        return [f"--config-file={self.folder / 'apt.conf'}"]

    def configure(self, more: Mapping[str, object]) -> None:
        for name in ("sources", "pins", "lists/partial"):
            make_folder(self.folder / name)
        settings = {**SETTINGS, **{key: self.folder / at for key, at in PLACES.items()}, **more}
        lines = [f"#clear {name};\n" for name in CLEARED]
        lines += [f'{name} "{value}";\n' for name, value in settings.items()]
        replace_file(self.folder / "apt.conf", "".join(lines).encode(), 0o644)

    def source_file(self, name: str) -> Path:
        return self.folder / "sources" / f"{name}.sources"

    def add_sources(self, name: str, text: str) -> None:
        """Add sources and read their lists, or fail and leave them out."""
        replace_file(self.source_file(name), text.encode(), 0o644)
        done = attempt("apt-get", *self.options, "update", "--error-on=any", seconds=1800)
        # That warning means a list which is signed, but for another release.
        if done.returncode or "Conflicting distribution" in done.stderr:
            self.source_file(name).unlink()
            raise HostError(without_logins(f"apt cannot use the {name} repository:\n{done.stderr}"))

    def indexes(self, name: str) -> list[Index]:
        """Return the package lists that apt has accepted for one file of sources."""
        said = attempt("apt-get", *self.options, "indextargets", "Identifier: Packages").stdout
        found = (dict(re.findall(r"(?m)^([\w-]+): (.*)$", one)) for one in said.split("\n\n"))
        own = f"{self.source_file(name)}:"
        return [index for index in found if index.get("Sourcesentry", "").startswith(own)]

    def pin_third_party(self, repository: Mapping[str, Any]) -> None:
        """Let a third party replace only what its record allows, as it may on line."""
        name = repository["name"]
        index = next(iter(self.indexes(name)), {})
        if not (index.get("Origin") or index.get("Codename")):
            raise HostError(f"The {name} repository has no packages, or no name to pin it by.")
        which = f"o={index['Origin']}" if index.get("Origin") else f"n={index['Codename']}"
        priorities = apt_files.third_party_priorities(dict(repository))
        pin = apt_files.pin_text(f"release {which}", priorities)
        replace_file(self.folder / "pins" / f"{name}.pref", pin, 0o644)
