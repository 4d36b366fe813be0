"""Packs our own code into a ZIP that another Python can import from."""

import zipfile
from importlib.resources import files
from importlib.resources.abc import Traversable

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
    _add(archive, folder / only if only else folder, f"{name}/{only}" if only else name)


def _add(archive: zipfile.ZipFile, source: Traversable, name: str) -> None:
    if source.is_file():
        archive.writestr(name, source.read_bytes())
        return
    for child in source.iterdir():
        if child.name != "__pycache__" and not child.name.startswith("."):
            _add(archive, child, f"{name}/{child.name}")
