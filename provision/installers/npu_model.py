"""Gets one of FastFlowLM's models for the calling user, where flm itself keeps them."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import UNPARSABLE, Failure
from gemma3n_setup.common.files import require_room
from gemma3n_setup.inference.fastflowlm import installation
from gemma3n_setup.profiles.downloads import Download
from gemma3n_setup.profiles.fetching import fetch

Table = TypeVar("Table")
HUB = "https://huggingface.co"
PULL_SECONDS = 13000


class _Model(msgspec.Struct):
    # The name of its folder.
    name: str
    url: str
    files: list[str]


class _ModelList(msgspec.Struct):
    # By family, and then by size.
    models: dict[str, dict[str, _Model]]


class _Lfs(msgspec.Struct):
    oid: str


class _File(msgspec.Struct):
    path: str
    size: int
    oid: str
    lfs: _Lfs | None = None


def is_present(tag: str) -> bool:
    return tag in installation.installed_models(installation.program())


def obtain(tag: str, release: Path = paths.FASTFLOWLM) -> None:
    """Fetch a model by the hashes in setup's release. A user's own flm fetches for itself."""
    flm = installation.program()
    if flm in (paths.FLM_ON_PATH, release / "flm") and release.exists():
        _fetch_by_hashes(tag, release)
    elif (done := process.run([flm, "pull", tag], PULL_SECONDS)).status != 0:
        raise Failure(f"flm pull {tag} failed: {done.complaint()[:300]}")
    if not is_present(tag):
        raise Failure(f"{tag} is downloaded, but {flm} does not list it as installed.")


def downloads_of(tag: str, release: Path) -> list[Download]:
    """Describe a model's files by a release's tables. Each is named FOLDER/FILE."""
    model = _model_in(release, tag)
    listed = _read(release / "model_info.json", dict[str, list[_File]]).get(tag, [])
    pinned = {file.path: file for file in listed}
    if unpinned := [name for name in model.files if name not in pinned]:
        raise Failure(f"This FastFlowLM has no hash for {unpinned[0]} of {tag}.")
    return [_download_of(model, pinned[name]) for name in model.files]


def _fetch_by_hashes(tag: str, release: Path) -> None:
    folder = paths.fastflowlm_base() / "models" / _model_in(release, tag).name
    files = {folder.parent / one.name: one for one in downloads_of(tag, release)}
    require_room(folder, sum(one.size for path, one in files.items() if not path.exists()), tag)
    for path, download in files.items():
        fetch(download, path).chmod(0o644)
    for shared in (folder, folder.parent):  # Lemonade's service reads them as its own user
        shared.chmod(shared.stat().st_mode | 0o055)


def _model_in(release: Path, tag: str) -> _Model:
    families = _read(release / "model_list.json", _ModelList).models.items()
    models = {f"{name}:{size}": one for name, sizes in families for size, one in sizes.items()}
    if tag not in models:
        gemmas = ", ".join(name for name in models if name.startswith("gemma"))
        raise Failure(f"This FastFlowLM has no model {tag}. Its Gemma models are: {gemmas}.")
    return models[tag]


def _download_of(model: _Model, file: _File) -> Download:
    """Describe a file as src/pull/model_downloader.cpp finds it, on the caller's hub."""
    folder = model.url if "/resolve/" in model.url else f"{model.url}/resolve/main"
    folder = folder.replace(HUB, os.environ.get("HF_ENDPOINT", HUB).rstrip("/"), 1)
    sha256, blob = (file.lfs.oid, "") if file.lfs else ("", file.oid)
    name = f"{model.name}/{file.path}"
    return Download(name, [f"{folder}/{file.path}"], sha256, file.size, "", git_blob=blob)


def _read(path: Path, shape: type[Table]) -> Table:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except UNPARSABLE as error:
        raise Failure(f"{path} is not as setup expects: {error}.") from error
