"""Packs our own code into a ZIP that another Python can import from."""

import zipfile
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

# Runs `main` of a module inside the ZIP file on standard input. Appending to the path, not
# prepending, keeps the archive from shadowing the standard library.
LOADER = (
    "import importlib, sys, tempfile\n"
    "archive = tempfile.NamedTemporaryFile(prefix='gemma3n-setup-')\n"
    "archive.write(sys.stdin.buffer.read()); archive.flush(); sys.path.append(archive.name)\n"
    "importlib.import_module(sys.argv[1]).main(archive.name, *sys.argv[2:])"
).replace("\n", "; ")


def add_package(archive: zipfile.ZipFile, package: str, *, only: str | None = None) -> None:
    """Add an importable package, data files included, or `only` one file of it."""
    folder, name = files(package), package.replace(".", "/")
    for parent in reversed(PurePosixPath(name, "file").parents[:-1]):
        _add_folder(archive, str(parent))
    _add(archive, folder / only if only else folder, f"{name}/{only}" if only else name)


def _add_folder(archive: zipfile.ZipFile, name: str) -> None:
    """Without its own entry, a folder that has no __init__.py cannot be imported."""
    if f"{name}/" not in archive.namelist():
        archive.mkdir(name)


def _add(archive: zipfile.ZipFile, source: Traversable, name: str) -> None:
    if source.is_file():
        archive.writestr(name, source.read_bytes())
        return
    _add_folder(archive, name)
    for child in source.iterdir():
        if child.name != "__pycache__" and not child.name.startswith("."):
            _add(archive, child, f"{name}/{child.name}")
