"""Copies a model between the caller's cache and an offline kit, which is laid out the same."""

from pathlib import Path

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import require_room, staged_file, write_atomically
from gemma3n_setup.common.hashing import copy_and_hash
from gemma3n_setup.inference.models import cache
from gemma3n_setup.profiles.gguf_names import parts_of
from gemma3n_setup.profiles.models import HubName


def files_of(name: HubName, root: Path | None = None) -> list[Path]:
    """Return a model's parts in order, and then its encoder, or nothing if it is not there."""
    firsts = (cache.find(name, root), cache.find_encoder(name, root))
    if firsts[0] is None:
        return []
    return [one.with_name(part) for one in firsts if one for part in parts_of(one.name)]


def place_of(file: Path) -> Path:
    """Return a cached file's path from the cache's root: REPOSITORY/snapshots/COMMIT/FILE."""
    folder = next(
        one
        for one in file.parents
        if one.parent.name.startswith("models--") and one.name == "snapshots"
    )
    return file.relative_to(folder.parents[1])


def pin_of(name: HubName, file: Path) -> str:
    """Return the SHA-256 that the catalogue gives one of a model's files, or ""."""
    pinned = (*name.pinned, *(name.encoder.pinned if name.encoder else ()))
    return next((one.sha256 for one in pinned if Path(one.name).name == file.name), "")


def copy_checked(name: HubName, file: Path, target: Path) -> str:
    """Copy one of a model's files, unless it differs from its pin, and return its SHA-256."""
    require_room(target.parent, file.stat().st_size, file.name)
    target.parent.mkdir(parents=True, exist_ok=True)
    with staged_file(target) as partial:
        sha256 = copy_and_hash(file.resolve(), partial)
        if pin_of(name, file) not in ("", sha256):
            raise Failure(f"{file} does not match the pinned SHA-256.")
    return sha256


def ref_for(name: HubName, place: Path) -> tuple[Path, bytes] | None:
    """Return the file that leads from the name's revision to the commit, with its content."""
    repository, _, commit, *_ = place.parts
    if name.revision == commit or ".." in Path(name.revision).parts or name.revision[:1] == "/":
        return None
    return Path(repository, "refs", name.revision), commit.encode()


def pull(name: HubName, models: Path) -> list[cache.Pulled]:
    """Do as `hub.pull` does, from a kit's folder of models."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if not (files := files_of(name, models)):
        raise Failure(f"The kit lacks the model {name}.")
    root, pulled = Path(HF_HUB_CACHE), []
    # Last first, so that a model which is here has its encoder too, however a run ends.
    for file in reversed(files):
        target = root / place_of(file)
        copy_checked(name, file, target)
        pulled.append(
            cache.Pulled(str(target), target.stat().st_size, "pin" if pin_of(name, file) else None)
        )
    if ref := ref_for(name, place_of(files[0])):
        (root / ref[0]).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(root / ref[0], ref[1])
    return pulled[::-1]
