"""Stores what `bench` measured, for each machine, model and power source. See docs/speed.md."""

import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.inference.speed import results, stored
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.inference.speed.routes import Measured, Route

VERSION = 1
AGAIN = "Run gemma3n-setup bench again."


class Conditions(msgspec.Struct, frozen=True):
    """Describes how a machine was powered while it was measured."""

    is_on_battery: bool = False
    power_profile: str = ""
    # The source of the joules, if there was one, and what it showed before any model was loaded.
    sensor: str | None = None
    idle_watts: float | None = None


class Measurements(stored.Versioned, frozen=True):
    date: str
    platform: Platform
    model: str
    model_fingerprint: str
    runtime: results.Runtime
    # A hash of the tuning results that there were.
    tuning: str
    # FastFlowLM's version, if it was measured.
    npu_version: str
    conditions: Conditions
    results: list[Measured]

    def of(self, route: Route) -> Measured:
        return next((one for one in self.results if one.device == route), Measured(route))


class Recalled(NamedTuple):
    measurements: Measurements | None
    # Why there are none, or why they are stale, as whole sentences.
    warning: str = ""


def _path(platform: Platform, fingerprint: str, is_on_battery: bool) -> Path:
    return stored.path_for("bench", platform, fingerprint, "battery" if is_on_battery else "mains")


def store(
    platform: Platform,
    model: str,
    fingerprint: str,
    program: Path,
    npu_version: str,
    conditions: Conditions,
    measured: list[Measured],
) -> Path:
    path = _path(platform, fingerprint, conditions.is_on_battery)
    about = (time.strftime("%Y-%m-%d"), platform, model, fingerprint)
    software = (results.runtime_of(program), results.digest(platform, fingerprint), npu_version)
    stored.write(path, Measurements(VERSION, *about, *software, conditions, measured))
    return path


def read_measurements(path: Path) -> Measurements:
    return stored.read(path, Measurements, VERSION, "record of measurements")


def recall(platform: Platform, fingerprint: str, is_on_battery: bool) -> Recalled:
    """Return the measurements from this power source, or else the other's, if they still apply."""
    paths = (_path(platform, fingerprint, source) for source in (is_on_battery, not is_on_battery))
    if (path := next(filter(Path.exists, paths), None)) is None:
        return Recalled(None, "Nothing was measured for this model. Run gemma3n-setup bench.")
    try:
        found = read_measurements(path)
    except BadInput as error:
        return Recalled(None, f"{error} {AGAIN}")
    if not found.runtime.is_unchanged():
        gone = f"{found.runtime.path} has changed or gone"
        return Recalled(None, f"The measurements are stale: {gone}. {AGAIN}")
    changed = platform.change_since(found.platform)
    if not changed and found.tuning != results.digest(platform, fingerprint):
        changed = "the tuning has changed"
    return Recalled(found, f"The measurements are stale: {changed}. {AGAIN}" if changed else "")
