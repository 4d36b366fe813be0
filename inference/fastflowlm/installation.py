"""Finds the flm on the PATH, which is setup's or the user's own, and the model that it runs."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import UNPARSABLE, Failure
from gemma3n_setup.profiles.npu_models import chosen_tag
from gemma3n_setup.profiles.profile import Profile

Answer = TypeVar("Answer")
ASKING_SECONDS = 60
HOW_TO_INSTALL = "gemma3n-setup setup --with fastflowlm"
# libcurl refuses a proxy of an unknown kind before it connects, so flm can download nothing.
NO_DOWNLOADS = "downloads-are-off://"


@dataclass(frozen=True)
class Installation:
    program: Path
    # A tag such as gemma4-it:e2b, whose files are all here.
    model: str
    version: str


class _Version(msgspec.Struct):
    version: str


class _Listed(msgspec.Struct):
    name: str
    installed: bool


class _Listing(msgspec.Struct):
    models: list[_Listed]


def find(profile: Profile) -> Installation | None:
    """Return FastFlowLM with the profile's model, or None if either cannot be used."""
    try:
        return require(profile)
    except Failure:
        return None


def require(profile: Profile, model: str = "") -> Installation:
    """Return FastFlowLM with this model or else the profile's, or say what is missing."""
    flm = program()
    present = installed_models(flm)
    tag = chosen_tag(model or profile.fastflowlm.model, present)
    if tag not in present:
        how = f"flm pull {tag}" if model else HOW_TO_INSTALL
        others = f" It has: {', '.join(present)}." if present else ""
        raise Failure(f"FastFlowLM does not have the model {tag}.{others} Get it with: {how}")
    return Installation(flm, tag, _ask(flm, _Version, "version").version)


def program() -> Path:
    folders = f"{os.environ.get('PATH', '')}:{paths.FLM_ON_PATH.parent}".lstrip(":")
    found = shutil.which(os.environ.get(paths.FLM_VARIABLE) or "flm", path=folders)
    if found is None:
        raise Failure(f"FastFlowLM is not installed. Install it with: {HOW_TO_INSTALL}")
    return Path(found).absolute()


def installed_models(flm: Path) -> list[str]:
    """Return the tags of the models that are whole, and new enough for this flm."""
    if not (paths.fastflowlm_base() / "models").is_dir():  # flm would make the folder
        return []
    return [model.name for model in _ask(flm, _Listing, "list").models if model.installed]


def offline_environment() -> dict[str, str]:
    """Return our environment, changed so that flm downloads no model and looks for no update."""
    kept = {name: text for name, text in os.environ.items() if not name.lower().endswith("_proxy")}
    return kept | {"all_proxy": f"{NO_DOWNLOADS}localhost", "FLM_DISABLE_UPDATE_CHECK": "1"}


def _ask(flm: Path, shape: type[Answer], command: str) -> Answer:
    try:
        done = process.run([flm, command, "--json"], ASKING_SECONDS, env=offline_environment())
    except OSError as error:
        raise Failure(f"{flm} does not start: {error.strerror}.") from error
    try:  # it may print notes before the document
        return msgspec.json.decode(done.stdout[max(0, done.stdout.find("{")) :], type=shape)
    except UNPARSABLE as error:
        raise Failure(f"flm {command} gave no answer: {done.complaint()[:300]}") from error
