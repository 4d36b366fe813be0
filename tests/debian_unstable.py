"""Takes programs from Debian unstable, with the C library and the loader that they need."""

import hashlib
import re
import shutil
from pathlib import Path

from gemma3n_setup.common import paths
from tests.lab.host import debian_mirror, run

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
LOADER = "ld-linux-x86-64.so.2"
# ggml looks for its backends beside /proc/self/exe, which is the loader. Each program has its own
# copy of that, so that its process bears its name.
STARTER = """#!/bin/sh
program=$(readlink -f "$0")
exec "$program.ld" --library-path "${program%/*}" --argv0 "$program" "$program.elf" "$@"
"""
APT_SETTINGS = """
Dir::State "{work}";
Dir::State::status "{work}/status";
Dir::Cache "{work}";
Dir::Etc::sourcelist "{work}/sources.list";
Dir::Etc::sourceparts "-";
Dir::Etc::preferences "-";
Dir::Etc::preferencesparts "{work}/archives/partial";
APT::Default-Release "";
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Check-Valid-Until "false"; // a caching mirror may serve an index past its date
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""


def why_no_stand_in():
    """Return what this machine lacks for taking them, or None."""
    if not (shutil.which("apt-get") and KEYRING.exists()):
        return "Debian unstable's programs need apt and debian-archive-keyring"
    try:
        debian_mirror()
    except RuntimeError as error:
        return str(error)
    return None


def cached_path(pattern, recipe):
    """Return where to keep what a file of the tests makes. The name changes when the file does."""
    digest = hashlib.sha256(Path(recipe).read_bytes() + Path(__file__).read_bytes())
    return paths.cache() / "stand-ins" / pattern.format(digest.hexdigest()[:12])


def unpack(work, packages):
    """Download the packages and all they need with a private apt, which checks the signatures."""
    for folder in ("lists/partial", "archives/partial"):
        (work / folder).mkdir(parents=True)
    (work / "status").touch()
    source = f"deb [arch=amd64 signed-by={KEYRING}] {debian_mirror()} unstable main\n"
    (work / "sources.list").write_text(source)
    (work / "apt.conf").write_text(APT_SETTINGS.format(work=work))
    apt = ("apt-get", "--config-file", work / "apt.conf", "--quiet")
    run(*apt, "update", "--error-on=any")
    run(*apt, "install", "--download-only", "--yes", *packages)
    for package in work.glob("archives/*.deb"):
        run("dpkg-deb", "--extract", package, work / "root")
    return work / "root"


def copy_program(program, libraries, flat):
    """Copy a program to a folder, with a script of its name that starts it through the loader."""
    shutil.copy(program, flat / f"{program.name}.elf")
    shutil.copy(libraries / LOADER, flat / f"{program.name}.ld")
    (flat / program.name).write_text(STARTER)
    (flat / program.name).chmod(0o755)


def needed_by(binaries, libraries):
    search = f"{libraries}:{libraries}/llama"
    listings = (
        run(libraries / LOADER, "--library-path", search, "--list", one) for one in binaries
    )
    found = map(Path, re.findall(r"=> (/.*) \(0x", "".join(listings)))
    return {library for library in found if library.name != LOADER}


def copy_libraries(libraries, flat):
    for library in libraries:
        shutil.copy(library.resolve(), flat)
        if library.is_symlink():
            (flat / library.name).symlink_to(library.resolve().name)
