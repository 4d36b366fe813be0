"""Downloads wheels for another machine's Python."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from gemma3n_setup.checks.secrets import without_secrets
from gemma3n_setup.common import kit_layout, process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import building
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.profiles.npu_kernels import npu_kernels
from gemma3n_setup.provision.bootstrap.kit_wheels import PIP_LOCK, locked
from gemma3n_setup.provision.bootstrap.locked_libraries import PIP_SECONDS
from gemma3n_setup.provision.kit.shelf import Shelf

OLDEST_GLIBC_MINOR = 5


def marker_values(python: str) -> dict[str, str]:
    """Return every value that a marker can name, so that none is this machine's own."""
    return {
        "implementation_name": "cpython",
        "implementation_version": f"{python}.0",
        "os_name": "posix",
        "platform_machine": "x86_64",
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": "Linux",
        "platform_version": "",
        "python_full_version": f"{python}.0",
        "python_version": python,
        "sys_platform": "linux",
    }


def for_python(lines: Iterable[str], python: str) -> list[str]:
    """Return the requirements that apply to x86-64 Linux with this Python, without their markers.

    pip would evaluate the markers for its own Python, whatever --python-version says.
    """
    target = marker_values(python)
    chosen = []
    for line in lines:
        text, *hashes = re.split(r"\s+(?=--hash=)", line.strip())
        if text and not text.startswith("#"):
            wanted = Requirement(text)
            if wanted.marker is None or wanted.marker.evaluate(target):
                chosen.append(" ".join([f"{wanted.name}{wanted.specifier}", *hashes]))
    return chosen


def locked_for_python(lock: str, python: str) -> list[str]:
    """Return a lock's requirements for this Python, each on one line with its hashes."""
    return for_python(lock.replace("\\\n", " ").splitlines(), python)


def download_arguments(python: str, glibc_minor: int) -> list[str]:
    """Return the arguments with which a Python downloads just the named wheels, for another."""
    minors = range(glibc_minor, OLDEST_GLIBC_MINOR - 1, -1)
    # pip prefers the platforms in this order.
    platforms = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014", "linux"]
    return [
        *("-I", "-m", "pip", "download", "--no-input", "--no-deps", "--only-binary=:all:"),
        *("--disable-pip-version-check", "--progress-bar=off"),
        *("--implementation=cp", f"--python-version={python}"),
        *(f"--platform={name}_x86_64" for name in platforms),
    ]


@dataclass(frozen=True)
class Wheels:
    shelf: Shelf
    work: Path
    # The target's, such as "3.13" and "2.41".
    python: str
    glibc: str

    def add_libraries(self) -> None:
        """Add the tool's locked libraries, and a pip to install them with."""
        wanted = locked_for_python(locked("requirements.txt") + locked(PIP_LOCK), self.python)
        folder = kit_layout.wheels_for(self.shelf.folder / kit_layout.WHEELS, self.python)
        self._download(wanted, folder, ["--require-hashes"])

    def add_compiler(self, wheels: str) -> None:
        """Add AMD's compiler and what it imports. `wheels` may name a folder or a page for it."""
        compiler, folder = pins().npu_compiler, self.shelf.folder / kit_layout.COMPILER
        # Neither name is registered on the package index, where anyone could claim it.
        places = {"PIP_FIND_LINKS": wheels.replace(" ", "%20") or " ".join(compiler.find_links)}
        self._download(compiler.requirements, folder, ["--no-index", "--retries=1"], places)
        self._download(for_python(npu_kernels().compiler.dependencies, self.python), folder, [])

    def _download(
        self,
        requirements: Sequence[str],
        folder: Path,
        options: Sequence[str],
        variables: dict[str, str] | None = None,
    ) -> None:
        # The libraries are fetched in the background, so the compiler needs a list of its own.
        (listing := self.work / f"{folder.name}.txt").write_text("\n".join(requirements))
        command = [
            _python_with_pip(self.work),
            *download_arguments(self.python, int(self.glibc.partition(".")[2])),
            *(*options, f"--requirement={listing}", f"--dest={folder}"),
        ]
        done = process.run(command, PIP_SECONDS, env={**os.environ, **(variables or {})})
        if done.status != 0:
            reason = without_secrets(done.complaint()).removeprefix("ERROR: ").rstrip(".")
            raise Failure(f"pip cannot download the wheels for Python {self.python}: {reason}.")
        names = {_project_of(line) for line in requirements}
        versions = {re.split(r"==|\s", line)[1] for line in requirements}
        for wheel in folder.glob("*.whl"):
            name, version = wheel.name.split("-")[:2]
            if _project_of(name) in names and version in versions:
                self.shelf.add(wheel)


def _python_with_pip(work: Path) -> str:
    """Return our own Python, or where it has no pip, as in a package, that of a new venv."""
    if importlib.util.find_spec("pip"):
        return sys.executable
    python = work / "venv/bin/python"
    making = [sys.executable, "-I", "-m", "venv", str(python.parents[1])]
    with building(python.parents[1]):  # the libraries and the compiler may ask at once
        if not python.exists() and process.run(making, PIP_SECONDS).status != 0:
            raise Failure("Making a kit needs pip. Run: sudo apt install python3-venv")
    return str(python)


def _project_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "_", requirement.partition("==")[0]).lower()
