"""Keeps a virtual environment current and whole. It needs only the standard library."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import UNPARSABLE
from gemma3n_setup.common.files import building, staged_folder, write_atomically
from gemma3n_setup.common.paths import SITE_PACKAGES

# In an environment: a hash of its requirements and its Python, a list of its files, and its wheels.
STAMP, CONTENTS, KEPT_WHEELS = "built-from", "contents.json", "wheels"
# A failure is ignored, as by pip: a library may hold a sample that is not valid Python.
COMPILE, COMPILE_SECONDS = ("-I", "-m", "compileall", "-qq", "-j0"), 600


def ensure_environment(
    folder: Path,
    requirements: Path,
    environ: Mapping[str, str] = os.environ,
    compile_now: bool = True,
    import_from: Path | None = None,
    spare_wheels: Path | None = None,
    keeps_wheels: bool = False,
) -> Path:
    """Return the environment's Python, after building it if it is missing, stale or damaged.

    A new environment is built beside the old one, which the service may be running from, and
    replaces it only when it is complete. It also imports from the folder `import_from`.
    If `environ` names a kit's wheels, nothing else is used, and Python needs no pip of its own.
    An environment that `keeps_wheels` has `spare_wheels` for another, which holds each to the lock.
    """
    python, stamp = folder / "bin/python", folder / STAMP
    interpreter = f"{Path(sys.executable).resolve()} {sys.version_info[:2]}"
    wanted = hashlib.sha256(requirements.read_bytes() + os.fsencode(interpreter)).hexdigest()

    def is_current() -> bool:
        return python.exists() and stamp.exists() and stamp.read_text() == wanted

    if not is_current() or _first_missing_file(folder):
        # Imported only now, since this module is loaded at every start of the tool.
        from gemma3n_setup.provision.bootstrap.locked_libraries import make_environment

        with building(folder):
            # Another process may have built it while this one waited.
            lost = _first_missing_file(folder) if is_current() else None
            if lost:
                print(f"{lost} is missing from {folder}, which will be rebuilt.", file=sys.stderr)
            if lost or not is_current():
                print(f"Installing the tool's Python libraries in {folder}...", file=sys.stderr)
                with staged_folder(folder.absolute()) as new:
                    kept = new / KEPT_WHEELS if keeps_wheels else None
                    make_environment(new, requirements, environ, spare_wheels, kept)
                    if compile_now:
                        process.run([new / "bin/python", *COMPILE, new / "lib"], COMPILE_SECONDS)
                    write_atomically(new / CONTENTS, json.dumps(_libraries_in(new)).encode())
                    _repoint_scripts(new, folder.absolute())
                    _add_import_folder(new, import_from)
                    write_atomically(new / STAMP, wanted.encode())
                return python
    _add_import_folder(folder, import_from)
    return python


def _repoint_scripts(built_in: Path, destination: Path) -> None:
    """Correct the environment's path in its activation scripts, where venv wrote it in full."""
    for script in built_in.glob("bin/activate*"):
        script.write_bytes(script.read_bytes().replace(bytes(built_in), bytes(destination)))


def _add_import_folder(folder: Path, import_from: Path | None) -> None:
    if import_from:
        for site in folder.glob(SITE_PACKAGES):
            write_atomically(site / "gemma3n-setup.pth", f"{import_from}\n".encode())


def _libraries_in(folder: Path) -> dict[str, list[str]]:
    """List the names in each folder of the libraries, outermost first, without any bytecode."""
    contents = {}
    for site in folder.glob(SITE_PACKAGES):
        for parent, folders, files in os.walk(site):
            folders[:] = [name for name in folders if name != "__pycache__"]
            contents[os.path.relpath(parent, folder)] = sorted(folders + files)
    return contents


def _first_missing_file(folder: Path) -> str | None:
    """Name a package, or a file of one, that was installed and is gone."""
    try:
        contents: dict[str, list[str]] = json.loads((folder / CONTENTS).read_bytes())
    except (OSError, *UNPARSABLE):  # version 0.1.0 kept no list
        return None
    for parent, names in contents.items():
        try:
            present = set(os.listdir(f"{folder}/{parent}"))  # noqa: PTH208 (this runs at every start)
        except (FileNotFoundError, NotADirectoryError):
            present = set()
        if not present.issuperset(names):
            name = next(name for name in names if name not in present)
            return f"{parent}/{name}".partition("site-packages/")[2]
    return None
