"""Defines and loads a snapshot of a machine's raw evidence. docs/bug-reports.md has the format."""

import time
from pathlib import Path
from typing import Annotated, Any

import msgspec

from gemma3n_setup import __version__
from gemma3n_setup.checks.hardware_trial import HardwareTrial
from gemma3n_setup.checks.history import History
from gemma3n_setup.checks.stack_record import StackRecord, Time
from gemma3n_setup.common.errors import UNPARSABLE, BadInput
from gemma3n_setup.common.files import read_input
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.inference.smoke.report import SmokeReport
from gemma3n_setup.profiles.profile import Profile

FORMAT, VERSION = "gemma3n-setup snapshot", 1
MARKDOWN_HEADING = "## gemma3n-setup doctor:"
LIMIT_MIB = 16
QUICK = "not run with --quick"
EXAMPLES = Path(__file__).with_name("examples")

# The collector keeps within these. They bound the work that a forged snapshot can cause.
Text = Annotated[str, msgspec.Meta(max_length=1 << 17)]
Name = Annotated[str, msgspec.Meta(max_length=8192)]
FEW = msgspec.Meta(max_length=1024)


class Reading(msgspec.Struct, omit_defaults=True):
    path: Name
    lines: Annotated[dict[int, Text], FEW] = {}
    errno: int | None = None


class Entry(msgspec.Struct, omit_defaults=True):
    path: Name
    target: Name | None = None
    # A runtime's file that is gone, or is not as it was installed.
    changed: bool = False


class Output(msgspec.Struct, omit_defaults=True):
    status: int | None = None  # None without an errno: stopped at the deadline
    stdout: Text = ""
    stderr: Text = ""
    errno: int | None = None  # it could not be started

    @property
    def hung(self) -> bool:
        return self.status is None and self.errno is None


class Node(msgspec.Struct, omit_defaults=True):
    path: Name
    group: str = ""
    mode: int = 0
    errno: int | None = None


class PciDevice(msgspec.Struct):
    address: str
    driver: str | None
    has_iommu_group: bool
    attributes: dict[str, str]
    nodes: Annotated[list[Node], FEW]


class Account(msgspec.Struct):
    name: Name
    uid: int
    groups: list[Name]  # as a new login would get them
    home: Name = ""


class Session(msgspec.Struct):
    memlock: int | None  # the soft limit in bytes; None is unlimited
    groups: list[str]
    environment: dict[str, str]


class Evidence(msgspec.Struct):
    kernel_release: str
    architecture: str
    user: Account
    pci: Annotated[list[PciDevice], FEW]
    session: Session | None = None
    session_error: str = ""
    files: dict[str, Annotated[list[Reading], FEW]] = {}
    listings: dict[str, Annotated[list[Entry], FEW]] = {}
    commands: dict[str, Output] = {}


class Recorded(msgspec.Struct):
    """Holds the findings as the tool that saved the snapshot saw them."""

    verdict: str
    root_causes: list[str]
    warnings: list[str]
    checks: dict[str, str]


class Snapshot(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    tool: str = __version__
    synthetic: bool = False
    taken_at: Time | None = None
    evidence: Evidence
    smoke: SmokeReport | None = None
    why_no_smoke: str = ""
    # By the add-on's name, or "service".
    proofs: dict[str, Proof] = {}
    # What --since compares it with, in place of the last-good record in its evidence.
    since: StackRecord | None = None
    # These are added on saving.
    profile: Profile | None = None
    goal: str = ""
    findings: Recorded | None = None
    setup: History | None = None
    hardware_report: HardwareTrial | None = None


def snapshot_of(collected: dict[str, Any]) -> Snapshot:
    evidence = msgspec.convert(collected, Evidence, str_keys=True)
    return Snapshot(taken_at=round(time.time(), 3), evidence=evidence)


def example_names() -> list[str]:
    return sorted(path.stem for path in EXAMPLES.glob("*.json"))


def load_snapshot(source: str) -> Snapshot:
    """Read a file, or a built-in `example:NAME`."""
    path = Path(source)
    if source.startswith("example:"):
        name = source.removeprefix("example:")
        if name not in example_names():
            raise BadInput(
                f"There is no example {name!r}. Choose from: {', '.join(example_names())}."
            )
        path = EXAMPLES / f"{name}.json"
    document = _parse(read_input(path, LIMIT_MIB), source)
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise BadInput(
            f"{source} is a snapshot of format {version}, from a newer gemma3n-setup."
            f" This one reads up to format {VERSION}: upgrade it."
        )
    try:
        return msgspec.convert(document, Snapshot, str_keys=True)
    except msgspec.ValidationError as error:
        raise BadInput(f"{source} is a damaged snapshot: {error}.") from error


def _parse(content: bytes, source: str) -> dict[str, Any]:
    try:
        document = msgspec.json.decode(content.decode("utf-8-sig", errors="replace"))
    except UNPARSABLE as error:
        if FORMAT.encode() in content[:200]:
            raise BadInput(f"{source} is a truncated or damaged snapshot: {error}.") from error
        if MARKDOWN_HEADING.encode() in content:
            raise BadInput(
                f"{source} is a Markdown report, which cannot be replayed. Ask for the file that"
                " doctor --save writes, or give this one to gemma3n-setup explain."
            ) from error
        raise BadInput(
            f"{source} is not a gemma3n-setup snapshot: it is not UTF-8 JSON."
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise BadInput(f"{source} is JSON, but not a gemma3n-setup snapshot.")
    return document
