"""Stores a tuning result for each machine, model and goal. docs/speed.md has the format."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.speed import stored
from gemma3n_setup.inference.speed.goals import Goal
from gemma3n_setup.inference.speed.measuring import build_of
from gemma3n_setup.inference.speed.platform import Platform

VERSION = 1


class Runtime(msgspec.Struct, frozen=True):
    path: str
    build: str
    sha256: str

    def is_unchanged(self) -> bool:
        """Tell whether the same program is still at that path."""
        program = Path(self.path)
        return program.is_file() and os.access(program, os.X_OK) and runtime_of(program) == self


class TuningResult(stored.Versioned, frozen=True):
    date: str
    platform: Platform
    model: str
    model_fingerprint: str
    runtime: Runtime
    settings: Settings
    gain: float
    # The runtime that the search began with, where another won.
    rival: str = ""
    goal: Goal = "speed"


class Recalled(NamedTuple):
    result: TuningResult | None
    # Why it is stale. A result that comes with one is still the best there is.
    warning: str = ""


def _path(platform: Platform, fingerprint: str, goal: Goal) -> Path:
    # Results from before there were goals are for speed, and their names have no variant.
    return stored.path_for("tuning", platform, fingerprint, "" if goal == "speed" else goal)


def runtime_of(program: Path) -> Runtime:
    with program.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Runtime(str(program), build_of(program), sha256)


def store(
    platform: Platform,
    model: str,
    fingerprint: str,
    program: Path,
    settings: Settings,
    gain: float,
    rival: str = "",
    goal: Goal = "speed",
) -> Path:
    path = _path(platform, fingerprint, goal)
    about = (time.strftime("%Y-%m-%d"), platform, model, fingerprint, runtime_of(program))
    stored.write(path, TuningResult(VERSION, *about, settings, gain, rival, goal))
    return path


def read_result(path: Path) -> TuningResult:
    return stored.read(path, TuningResult, VERSION, "tuning result")


def digest(platform: Platform, fingerprint: str) -> str:
    """Return a hash that changes whenever `tune` stores something else for this model."""
    hashed = hashlib.sha256()
    for goal in get_args(Goal):
        with suppress(OSError):
            hashed.update(_path(platform, fingerprint, goal).read_bytes())
    return hashed.hexdigest()


def recall(
    platform: Platform, fingerprint: str, required: Path | None, goal: Goal = "speed"
) -> Recalled:
    """Return the result for this goal, or else the other's, if it still applies, and any warning.

    `required` is a runtime that the user has named.
    """
    paths = (_path(platform, fingerprint, one) for one in (goal, *get_args(Goal)))
    if (path := next(filter(Path.exists, paths), None)) is None:
        return Recalled(None)
    again = "Run gemma3n-setup tune again."
    try:
        result = read_result(path)
    except BadInput as error:
        return Recalled(None, f"{error} The defaults are used. {again}")
    program = Path(result.runtime.path)
    if required and required.resolve() not in (program.resolve(), Path(result.rival).resolve()):
        return Recalled(None, f"The tuning is for {program}, so the defaults are used. {again}")
    if not result.runtime.is_unchanged():
        changed = f"The tuning is stale: {program} has changed or gone."
        return Recalled(None, f"{changed} The defaults are used. {again}")
    if changed := platform.change_since(result.platform):
        return Recalled(result, f"The tuning is stale: {changed}. It is still used. {again}")
    return Recalled(result)
