"""Unpacks checked wheels into a new virtual environment. It needs only the standard library.

pip takes three times as long, and root would first have to compile it. The steps are those of
https://packaging.python.org/specifications/binary-distribution-format/, for wheels that nobody
will uninstall one by one.
"""

import importlib.metadata
import os
import shutil
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from gemma3n_setup.common.paths import SITE_PACKAGES

# The shell runs the second line, and Python takes it for a string. A plain #! line could hold no
# space, and would name the folder that the environment is built in.
RUN_BY_OWN_PYTHON = b"""#!/bin/sh\n'''exec' "${0%/*}/python" "$0" "$@"\n' '''\n"""
PROGRAM = "import sys\nfrom {module} import {name}\nsys.exit({function}())\n"


def unpack_wheels(wheels: Iterable[Path], environment: Path) -> None:
    """Install these wheels' files and programs, with no bytecode."""
    largest_first = sorted(wheels, key=lambda wheel: -wheel.stat().st_size)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as helpers:
        list(helpers.map(partial(_unpack, environment=environment), largest_first))


def _unpack(wheel: Path, environment: Path) -> None:
    site = next(environment.glob(SITE_PACKAGES))
    with zipfile.ZipFile(wheel) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
        # zipfile fails if another thread makes a shared folder in the same moment.
        for folder in {member.filename.rpartition("/")[0] for member in files}:
            (site / folder).mkdir(parents=True, exist_ok=True)
        for member in files:
            unpacked = archive.extract(member, site)
            if (member.external_attr >> 16) & 0o111:
                _make_executable(Path(unpacked))
    for top in {site / member.filename.partition("/")[0] for member in files}:
        if top.suffix == ".data":
            _spread(top, environment)
        elif top.suffix == ".dist-info":
            _add_programs(importlib.metadata.Distribution.at(top), environment)


def _spread(data: Path, environment: Path) -> None:
    """Move the files that belong outside the libraries' folder to their places."""
    for script in data.glob("scripts/*"):
        if (content := script.read_bytes()).startswith(b"#!python"):
            script.write_bytes(RUN_BY_OWN_PYTHON + content.partition(b"\n")[2])
    places = {"purelib": data.parent, "platlib": data.parent, "data": environment}
    places |= {"scripts": environment / "bin", "headers": environment / "include" / data.stem}
    for part in data.iterdir():
        shutil.copytree(part, places[part.name], dirs_exist_ok=True)
    shutil.rmtree(data)


def _add_programs(library: importlib.metadata.Distribution, environment: Path) -> None:
    for entry in library.entry_points:
        if entry.group in ("console_scripts", "gui_scripts"):
            name = entry.attr.partition(".")[0]
            code = PROGRAM.format(module=entry.module, name=name, function=entry.attr)
            program = environment / "bin" / entry.name
            program.write_bytes(RUN_BY_OWN_PYTHON + code.encode())
            _make_executable(program)


def _make_executable(file: Path) -> None:
    """Let whoever may read a file run it too."""
    mode = file.stat().st_mode
    file.chmod(mode | (mode & 0o444) >> 2)
