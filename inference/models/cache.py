"""Finds the models that are on this machine already."""

import filecmp
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from gemma3n_setup.common import paths
from gemma3n_setup.common.files import write_atomically
from gemma3n_setup.profiles import gguf_names
from gemma3n_setup.profiles.models import HubName, catalogue, hub_name


class Cached(NamedTuple):
    repository: str
    revisions: frozenset[str]
    file: str
    path: Path

    @property
    def parts(self) -> list[Path]:
        """Return where each part of this file's model belongs, whether it is there or not."""
        return [self.path.with_name(name) for name in gguf_names.parts_of(self.path.name)]

    @property
    def is_whole(self) -> bool:
        return all(part.is_file() for part in self.parts)


class Listed(msgspec.Struct):
    name: str
    size: int
    # Of the first part, as the path is. A model that lacks a part has no path.
    sha256: str | None
    path: str | None
    licence: str | None = None


class Pulled(msgspec.Struct):
    path: str
    size: int
    # Whose hash it was checked against. A local file has none.
    checked_against: Literal["pin", "hub"] | None


def files_meant(name: HubName, files: Iterable[str]) -> list[str]:
    """Return the first part of each model among these files that a name may stand for."""
    if name.file.endswith("/"):
        inside = [file for file in models_among(files) if file.startswith(name.file)]
        return gguf_names.with_quantisation(catalogue().default_quantisation, inside) or inside
    if name.file:
        parts = gguf_names.parts_of(name.file)
        return [] if set(parts).isdisjoint(files) else parts[:1]
    wanted = name.quantisation or catalogue().default_quantisation
    return gguf_names.with_quantisation(wanted, models_among(files))


def models_among(files: Iterable[str]) -> list[str]:
    """Return the first part of each model that has a part among these files."""
    firsts = (gguf_names.parts_of(file)[0] for file in files if gguf_names.is_model(file))
    return list(dict.fromkeys(firsts))


def cached_ggufs(repository: str = "", root: Path | None = None) -> Iterator[Cached]:
    """Yield each GGUF file in the hub's cache, or in a folder `root` that is laid out as one.

    scan_cache_dir would drop a whole repository for one dangling link.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    for snapshot in sorted(Path(root or HF_HUB_CACHE).glob("models--*/snapshots/*")):
        name = repository_in(snapshot.parents[1])
        if repository.lower() in ("", name.lower()):
            revisions = revisions_of(snapshot)
            for path in filter(Path.is_file, snapshot.rglob("*.gguf")):
                yield Cached(name, revisions, str(path.relative_to(snapshot)), path)


def repository_in(folder: Path) -> str:
    """Return the name of the repository that a folder of the hub's cache holds."""
    return folder.name.removeprefix("models--").replace("--", "/")


def revisions_of(snapshot: Path) -> frozenset[str]:
    """Return a snapshot's commit, and each branch or tag that led to it when it was last pulled."""
    refs, commit = snapshot.parents[1] / "refs", os.fsencode(snapshot.name)
    names = [ref for ref in refs.rglob("*") if ref.is_file() and ref.read_bytes() == commit]
    return frozenset([snapshot.name, *(str(ref.relative_to(refs)) for ref in names)])


def find(name: HubName, root: Path | None = None) -> Path | None:
    """Return a cached model's first part, if all its parts are here."""
    found = _find(name, root)
    return found.path if found else None


def find_encoder(name: HubName, root: Path | None = None) -> Path | None:
    """Return the cached encoder that belongs to a model."""
    if name.is_short:
        return find(name.encoder, root) if name.encoder else None
    model = _find(name, root)
    if model is None or not gguf_names.is_model(model.file):
        return None
    cached = list(cached_ggufs(name.repository, root))
    for candidates in ([one for one in cached if one.revisions == model.revisions], cached):
        here = {one.file: one.path for one in candidates}
        if file := gguf_names.encoder_for(model.file, here):
            return here[file]
    return None


def _find(name: HubName, root: Path | None) -> Cached | None:
    """Find a whole model. Unless a revision is pinned, any will do, but main's comes first."""
    cached = sorted(cached_ggufs(name.repository, root), key=lambda one: "main" in one.revisions)
    here = {
        one.file: one
        for one in cached
        if name.revision in ("main", *one.revisions) and one.is_whole
    }
    meant = files_meant(name, here)
    if not (meant or name.file or name.quantisation):
        # One that names a quantisation may have been chosen from among others.
        meant = [file for file in models_among(here) if not gguf_names.quantisation_of(file)]
    return here[meant[0]] if len(meant) == 1 else None


def listing() -> list[Listed]:
    """List the pinned models and encoders, and then any other GGUF that is here."""
    pinned = [_listed_pin(name) for name in _pinned_names()]
    shown = {one.path for one in pinned}
    others = {}
    for one in sorted(cached_ggufs(), key=lambda one: (one.is_whole, "main" in one.revisions)):
        if str(one.parts[0]) not in shown or not one.is_whole:
            name = f"{one.repository}/{gguf_names.parts_of(one.file)[0]}"
            size = sum(part.stat().st_size for part in one.parts if part.is_file())
            others[name] = Listed(name, size, None, str(one.parts[0]) if one.is_whole else None)
    return pinned + [others[name] for name in sorted(others)]


def _pinned_names() -> Iterator[HubName]:
    sizes = catalogue().sizes
    gemma_3n = [f"{size}:{kind}" for size in sizes for kind in sizes[size].files]
    for name in filter(None, map(hub_name, [*gemma_3n, *catalogue().models])):
        yield from filter(None, (name, name.encoder))


def _listed_pin(name: HubName) -> Listed:
    path, size = find(name), sum(part.size for part in name.pinned)
    licence = name.licence[0] if name.licence else None
    return Listed(str(name), size, name.sha256, str(path) if path else None, licence)


def tiny_path() -> Path:
    """Return where the tiny model is kept, whether or not it is there."""
    return paths.cache() / "tiny.gguf"


def tiny(tell: Callable[[str], None] = lambda _: None) -> Path:
    """Return the cached tiny model, after writing it if it is absent or has changed."""
    from gemma3n_setup.inference.families.gemma3n import tiny_model

    path = tiny_path()
    # A pinned hash would hang on how each machine's C library rounds the random numbers.
    with tempfile.NamedTemporaryFile(prefix="gemma3n-tiny-") as fresh:
        tiny_model.write(Path(fresh.name))
        if path.exists():
            if filecmp.cmp(path, fresh.name, shallow=False):
                return path
            tell(f"{path} is damaged, so it is being written again.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, fresh.read())
    return path
