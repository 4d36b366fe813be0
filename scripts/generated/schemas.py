"""Writes a JSON Schema for all that the tool prints or stores, from the types that make it."""

import json
from typing import Any, Generic, Literal, TypeVar

import msgspec

from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Record
from ansible_collections.gemma3n.setup.plugins.module_utils.undo import Item
from gemma3n_setup.checks.explain.ranking import Explanation
from gemma3n_setup.checks.report import Report
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.checks.stack_record import StackRecord
from gemma3n_setup.checks.status.last_verdict import LastVerdict
from gemma3n_setup.checks.status.report import Status
from gemma3n_setup.cli.commands.hardware_report import Written
from gemma3n_setup.cli.commands.model import Download, Listing
from gemma3n_setup.cli.commands.model_encoder import Encoder
from gemma3n_setup.cli.commands.model_making import Made
from gemma3n_setup.cli.commands.model_rm import Removed
from gemma3n_setup.cli.commands.npu_kernel import Built
from gemma3n_setup.cli.foreground import Serving
from gemma3n_setup.inference.chat.conversation import Answer
from gemma3n_setup.inference.models.fit import FitReport
from gemma3n_setup.inference.smoke.report import SmokeReport
from gemma3n_setup.inference.speed.bench import BenchReport
from gemma3n_setup.inference.speed.measurements import Measurements
from gemma3n_setup.inference.speed.results import TuningResult
from gemma3n_setup.inference.speed.tuning import TuneReport
from gemma3n_setup.profiles.products import Support
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.fleet.summary import Drift, Group
from gemma3n_setup.provision.kit.checking import KitReport
from gemma3n_setup.provision.kit.manifest import Manifest
from gemma3n_setup.provision.local.outcome import Ending
from gemma3n_setup.provision.planner.plan import Plan

Host = TypeVar("Host")

# These are built as dictionaries. The tests hold every printed document to its schema.


class Doctor(Report, kw_only=True):
    fix: Ending | None = None


class Undo(msgspec.Struct):
    schema: int
    outcome: Literal["done", "planned", "nothing"]
    steps: list[Item]
    stays: list[Item]


class Fleet(msgspec.Struct, Generic[Host]):
    schema: int
    hosts: dict[str, Host]
    unreachable: dict[str, str]
    interrupted: bool


class FleetDoctor(Fleet[Report]):
    groups: list[Group]
    drift: Drift


class FleetSetup(Fleet[Ending]):
    untouched: list[str]


class ProfileFile(Profile, frozen=True):
    extends: str = ""


DOCUMENTS = {
    "doctor": Doctor,
    "plan": Plan,
    "setup": Ending,
    "undo": Undo,
    "explain": Explanation,
    "supported": Support,
    "status": Status,
    "smoke": SmokeReport,
    "fleet-doctor": FleetDoctor,
    "fleet-plan": Fleet[Plan],
    "fleet-setup": FleetSetup,
    "fleet-undo": Fleet[Undo],
    "model-list": Listing,
    "model-pull": Download,
    "model-rm": Removed,
    "model-fit": FitReport,
    "model-slice": Made,
    "model-quantize": Made,
    "model-encoder": Encoder,
    "npu-kernel-build": Built,
    "kit-make": KitReport,
    "kit-check": KitReport,
    "bench": BenchReport,
    "tune": TuneReport,
    "serve": Serving,
    "chat": Answer,
    "hardware-report": Written,
    "snapshot": Snapshot,
    "profile": ProfileFile,
    "journal": Record,
    "kit": Manifest,
    "last-good": StackRecord,
    "verdict": LastVerdict,
    "tuning-result": TuningResult,
    "measurements": Measurements,
}


def schema_of(name: str) -> dict[str, Any]:
    about = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": name}
    return about | msgspec.json.schema(DOCUMENTS[name])


def files() -> dict[str, str]:
    return {f"docs/schemas/{name}.json": _compact(schema_of(name)) for name in DOCUMENTS}


def _compact(schema: dict[str, Any]) -> str:
    """Format a schema with one line for each type."""
    types = ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in schema.pop("$defs").items())
    return f'{json.dumps(schema)[:-1]}, "$defs": {{\n{types}\n}}}}\n'
