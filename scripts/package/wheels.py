"""Downloads the locked wheels for a target, checks them, and unpacks them."""

import hashlib
import re
import sys
import zipfile
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name, parse_wheel_filename

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import building, staged_folder
from gemma3n_setup.provision.bootstrap.locked_libraries import PIP_SECONDS
from gemma3n_setup.provision.kit.wheels import download_arguments, locked_for_python
from scripts.package.targets import GLIBC_MINOR, Target

HASH = " --hash=sha256:"
# What only a library's own developers use: its tests, its C headers and archives, its programs.
LEFT_OUT = re.compile(
    r"ansible_test/|numpy/(.*/)?(tests|_examples|include|f2py)/|numpy/.*\.a$|[^/]+\.data/scripts/"
)
LICENCE_FILE = re.compile(r"(?i)[^/]+\.dist-info/(licenses/|licen[cs]e|copying|notice)")
# These wheels state BSD-3-Clause, and lack its text. Each gets its own notice above the standard
# terms, which click's licence has word for word. Source: conda/rattler d07caab8, LICENSE.
BSD_NOTICES = {"py-rattler": "Copyright (c) 2023, Prefix GmbH"}
BSD_TERMS = ("click-*.dist-info/licenses/LICENSE.txt", "Redistribution and use")


@dataclass(frozen=True)
class Locked:
    name: str
    # NAME==VERSION, without a marker.
    pin: str
    hashes: tuple[str, ...]


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    wheel: str
    sha256: str
    # As the wheel states it. Only a License-Expression is sure to be SPDX.
    licence: str
    is_spdx: bool
    licence_files: tuple[str, ...]


def locked_for(target: Target, lock: str) -> list[Locked]:
    """Return the lock's entries whose markers hold on the target."""
    lines = (line.split(HASH) for line in locked_for_python(lock, target.python))
    return [
        Locked(canonicalize_name(pin.partition("==")[0]), pin, tuple(hashes))
        for pin, *hashes in lines
    ]


def download(target: Target, entries: list[Locked]) -> Path:
    """Return a folder with a wheel for each entry. It is kept, so a later build needs no index."""
    listing = "\n".join(HASH.join([entry.pin, *entry.hashes]) for entry in entries)
    options = [*download_arguments(target.python, GLIBC_MINOR), "--require-hashes"]
    key = hashlib.sha256(f"{options}{listing}".encode()).hexdigest()[:12]
    folder = paths.cache() / "package-wheels" / f"python{target.python}-{key}"
    with building(folder):
        if not folder.exists():
            with staged_folder(folder) as new:
                (new / "wanted.txt").write_text(listing)
                pip = [sys.executable, *options, "--requirement=wanted.txt"]
                done = process.run(pip, PIP_SECONDS, cwd=new)
                if done.status != 0:
                    raise Failure(f"Could not download the libraries: {done.complaint()}")
    return folder


def unpack(folder: Path, entries: list[Locked], site: Path) -> list[Library]:
    """Unpack each entry's wheel into `site`, after checking it against the lock."""
    wheels = {str(parse_wheel_filename(path.name)[0]): path for path in folder.glob("*.whl")}
    libraries = []
    for entry in entries:
        if not (wheel := wheels.get(entry.name)):
            raise Failure(f"{folder} lacks {entry.pin}. Delete that folder, and build again.")
        sha256 = hashlib.sha256(wheel.read_bytes()).hexdigest()
        if sha256 not in entry.hashes:
            raise Failure(f"{wheel} is not in the lock. Delete its folder, and build again.")
        with zipfile.ZipFile(wheel) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            kept = [name for name in names if not LEFT_OUT.match(name)]
            if any(PurePosixPath(name).parts[0].endswith(".data") for name in kept):
                raise Failure(f"{wheel.name} has files for outside site-packages.")
            archive.extractall(site, kept)
        libraries.append(_describe(entry.name, wheel.name, sha256, kept, site))
    return libraries


def _describe(name: str, wheel: str, sha256: str, files: list[str], site: Path) -> Library:
    (record,) = (file for file in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", file))
    metadata = BytesHeaderParser().parsebytes((site / record).read_bytes())
    licence_files = tuple(sorted(filter(LICENCE_FILE.match, files)))
    expression = metadata["License-Expression"]
    if not licence_files and name in BSD_NOTICES and expression == "BSD-3-Clause":
        licence_files = (record.replace("METADATA", "LICENSE"),)
        (site / licence_files[0]).write_text(f"{BSD_NOTICES[name]}\n\n{_bsd_terms(site)}")
    if not licence_files:
        raise Failure(f"{wheel} carries no licence, so it cannot be passed on.")
    licence = expression or _informal_licence(metadata)
    version = metadata["Version"]
    return Library(name, version, wheel, sha256, licence, bool(expression), licence_files)


def _bsd_terms(site: Path) -> str:
    pattern, first_words = BSD_TERMS
    (file,) = site.glob(pattern)
    text = file.read_text()
    return text[text.index(first_words) :]


def _informal_licence(metadata: Message) -> str:
    """Name the licence from the older fields. `License` may hold a name, or the whole text."""
    stated = str(metadata["License"] or "").strip()
    if stated not in ("", "UNKNOWN") and "\n" not in stated:
        return stated
    classifiers = [one for one in metadata.get_all("Classifier", []) if one.startswith("License")]
    return ", ".join(one.rpartition(" :: ")[2] for one in classifiers) or "See its licence file"
