"""Keeps root's copies of the tool side by side, and switches between them in one step.

A copy is a folder with `tool` and `env`. Units and roles start it through one script, so replacing
that file is the whole switch. Release 0.1.0 had that pair directly in /opt/gemma3n-setup.
"""

import os
import re
import shutil
import zipfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.files import staged_folder, write_atomically
from gemma3n_setup.common.versions import SHOW_VERSION
from gemma3n_setup.module_utils.host import HEADER, replace_link
from gemma3n_setup.module_utils.journal import Link, content_of
from gemma3n_setup.provision.bootstrap.environment import STAMP, ensure_environment

REQUIREMENTS = "gemma3n_setup/provision/bootstrap/requirements.txt"


def python_of(copy: Path) -> Path:
    return copy / "env/bin/python"


def digest_in(copy: Path) -> str:
    """Return the hash that a copy records of its tool, or "" if there is no such copy."""
    file = copy / "tool/digest"
    return file.read_text().strip() if file.is_file() else ""


def current() -> Path:
    """Return the copy that the script starts. Without a script, that is release 0.1.0's place."""
    script = content_of(paths.INSTALLED_PYTHON)
    named = isinstance(script, bytes) and re.search(rb"(?m)^exec (\S+)/env/bin/python ", script)
    return Path(os.fsdecode(named[1])) if named else paths.INSTALLED


def current_version() -> str:
    """Return the version of the current copy, or "" if there is none that starts."""
    if not paths.INSTALLED_PYTHON.exists():
        return ""
    done = process.run([paths.INSTALLED_PYTHON, "-IBc", SHOW_VERSION], 60)
    return done.stdout.strip() if done.status == 0 else ""


def unpack(
    archive: zipfile.ZipFile,
    names: Collection[str],
    digest: str,
    environ: Mapping[str, str],
    compile_now: bool,
    spare_wheels: Path | None = None,
) -> Path:
    """Make or mend the copy of this hash from an archive's files, and return it."""
    copy = paths.COPIES / digest[:12]
    if not all((copy / "tool" / name).exists() for name in (*names, "digest")):
        with staged_folder(copy / "tool") as staging:
            archive.extractall(staging, names)
            write_atomically(staging / "digest", f"{digest}\n".encode())
    if not (copy / "env").exists():
        _share_libraries(current() / "env", copy / "env")
    tool = copy / "tool"
    ensure_environment(copy / "env", tool / REQUIREMENTS, environ, compile_now, tool, spare_wheels)
    return copy


def _share_libraries(earlier: Path, new: Path) -> None:
    """Start an environment as hard links to an earlier one, since most updates keep the lock."""
    if not (earlier / STAMP).exists() or not python_of(earlier.parent).is_symlink():
        return

    def scripts(folder: str, names: list[str]) -> list[str]:  # they name the earlier folder
        return [name for name in names if Path(folder) == earlier / "bin" and "python" not in name]

    with staged_folder(new) as staging:
        shutil.copytree(earlier, staging, True, scripts, os.link, dirs_exist_ok=True)


def switch_to(copy: Path) -> Callable[[], None]:
    """Make a copy the current one, and return a function that switches back."""
    script, digest = content_of(paths.INSTALLED_PYTHON), digest_in(paths.INSTALLED)
    _set(f'#!/bin/sh\n{HEADER}exec {python_of(copy)} "$@"\n'.encode(), digest_in(copy))
    return lambda: _set(script, digest)


def _set(script: bytes | Link | None, digest: str) -> None:
    for file in (paths.INSTALLED_PYTHON, paths.TOOL_DIGEST):
        file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(script, Link):
        replace_link(paths.INSTALLED_PYTHON, script.target)
    elif script:
        write_atomically(paths.INSTALLED_PYTHON, script, 0o755)
    # Second, so that a run which is cut short between the two is still seen as an update.
    write_atomically(paths.TOOL_DIGEST, f"{digest}\n".encode())


def remove_others(keep: Collection[Path] = ()) -> None:
    """Remove every copy but the current one, and what is left of release 0.1.0's."""
    if current() == paths.INSTALLED:  # that release has been run again since
        return
    kept = {current(), paths.INSTALLED_PYTHON, paths.INSTALLED_PYTHON.parent, paths.TOOL_DIGEST}
    folders = (paths.COPIES, paths.TOOL_DIGEST.parent, *paths.INSTALLED_PYTHON.parents[:2])
    for path in [path for folder in folders for path in folder.glob("*")]:
        if path in kept or path in keep:
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
