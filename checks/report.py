"""Builds the doctor's report. Its JSON is a public contract, and every format is drawn from it."""

from collections.abc import Collection
from contextlib import suppress
from typing import Literal

import msgspec

from gemma3n_setup.checks.changes import Change, changes_between, mark_suspects
from gemma3n_setup.checks.diagnosis import Diagnosis, Finding, parsing_evidence
from gemma3n_setup.checks.facts import igpu, npu, stack, system, versions
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.goals import GEMMA3N, goal_saved_in
from gemma3n_setup.checks.remedies import Fix, fix_for
from gemma3n_setup.checks.rules.graph import APPLICATIONS
from gemma3n_setup.checks.snapshot import Evidence, Recorded, Snapshot
from gemma3n_setup.checks.way_back import way_back
from gemma3n_setup.common.errors import Exit
from gemma3n_setup.common.text import as_date
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.inference.smoke.report import SmokeReport
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.profiles.layers import Layer
from gemma3n_setup.profiles.products import Support, support_for

LONGEST_LINE = 500
Standing = Literal["confirmed", "open", "ruled-out"]


class Alternative(msgspec.Struct):
    cause: str
    # What tells it from the cause that was named.
    test: str


class CheckReport(msgspec.Struct):
    id: str
    title: str
    status: str
    summary: str
    cause: str | None = None
    evidence: list[str] = []
    remedy: Fix | None = None
    blocked_by: str | None = None
    alternatives: list[Alternative] = []
    tracker: str | None = None
    layer: Layer | None = None


class TestedCause(msgspec.Struct):
    """Holds a cause that an error suggests, and what the machine's evidence says to it."""

    cause: str
    title: str
    layer: Layer
    strength: str
    line: int
    evidence: str
    standing: Standing
    # The finding that decided it. For an open one, what would confirm it.
    why: str


class SymptomReport(msgspec.Struct):
    # None if the text shows no known error.
    layer: Layer | None
    candidates: list[TestedCause]
    # The causes that were found on the machine and explain the text, the best first.
    explained_by: list[str]
    # The goal of the application that the text names, if any.
    application: str | None = None


class ApplicationFault(msgspec.Struct):
    application: str
    title: str
    versions: list[str]
    recent_changes: list[str]
    tracker: str


class NpuReport(msgspec.Struct):
    family: str
    address: str
    columns: int | None = None
    rows: int | None = None
    compute_tiles: int | None = None
    firmware: str | None = None
    driver_interface: str | None = None


class IgpuReport(msgspec.Struct):
    gfx: str
    address: str
    compute_units: int | None
    carve_out_bytes: int | None
    gtt_bytes: int | None


class Hardware(msgspec.Struct):
    npu: NpuReport | None = None
    igpu: IgpuReport | None = None


class Baseline(msgspec.Struct):
    """Says what the changes are measured from."""

    kind: Literal["last-good", "snapshot"]
    taken_at: float | None

    def __str__(self) -> str:
        event = "it last worked" if self.kind == "last-good" else "the other snapshot"
        return f"since {event}" + (f", on {as_date(self.taken_at)}" if self.taken_at else "")


class Report(msgspec.Struct, kw_only=True):
    schema: int = 1
    verdict: Literal["ready", "configured", "not-ready"]
    synthetic: bool
    distribution: str | None
    user: str
    profile: str
    hardware: Hardware
    support: Support | None
    root_causes: list[str]
    warnings: list[str]
    checks: list[CheckReport]
    smoke: SmokeReport | None
    # For a replayed snapshot, what the tool that saved it found.
    recorded: Recorded | None
    goal: str = GEMMA3N.id
    # Without a goal of the person's, those that the machine shows.
    suggested_goals: list[str] = []
    applications: list[versions.Installed] = []
    symptom: SymptomReport | None = None
    application_fault: ApplicationFault | None = None
    # By the add-on's name, or "service".
    proofs: dict[str, Proof] = {}
    # In seconds since 1970. None for an example, or an earlier release's snapshot.
    taken_at: float | None = None
    # These two are None if there is nothing to compare with.
    changes: list[Change] | None = None
    compared_with: Baseline | None = None
    # What takes back the changes that can explain a root cause.
    way_back: list[Fix] = []

    def exit_status(self, must_be_ready: bool = False) -> Exit:
        """Return the doctor's exit status. `configured` is good unless `must_be_ready`."""
        good = ("ready",) if must_be_ready else ("ready", "configured")
        return Exit.GOOD if self.verdict in good else Exit.FAILED

    def first_showing(self, cause: str) -> CheckReport:
        return next(check for check in self.checks if check.cause == cause)

    def to_mend(self, status: str) -> list[CheckReport]:
        """Return the checks of this status, without any that repeats a cause and its commands."""
        distinct: dict[tuple[object, ...], CheckReport] = {}
        for check in self.checks:
            if check.status == status and check.remedy:
                distinct.setdefault((check.cause, *check.remedy.commands), check)
        order = self.root_causes if status == "fail" else self.warnings
        return sorted(distinct.values(), key=lambda check: order.index(check.cause or ""))

    def rank_by(self, symptom: SymptomReport) -> None:
        """Add what the machine says to an error, and put first the causes that explain it."""
        self.symptom = symptom
        for found in (self.root_causes, self.warnings):
            first = [cause for cause in symptom.explained_by if cause in found]
            found[:] = dict.fromkeys([*first, *found])


def build_report(diagnosis: Diagnosis, mended: Collection[str]) -> Report:
    """Return the report on a diagnosis. `mended` holds the checks whose faults setup mends."""
    snapshot, release = diagnosis.subject.snapshot, None
    evidence = snapshot.evidence
    support = None
    with suppress(Unknown):
        release = system.release(evidence)
    with suppress(Unknown):
        support = support_for(one_line(system.processor(evidence)))
    shown = (finding for finding in diagnosis.findings.values() if finding.is_shown)
    report = Report(
        verdict=diagnosis.verdict,
        synthetic=snapshot.synthetic,
        distribution=one_line(release.name) if release else None,
        user=one_line(evidence.user.name),
        profile=diagnosis.subject.profile.name,
        hardware=hardware_of(evidence),
        support=support,
        root_causes=list(diagnosis.by_cause("fail")),
        warnings=list(diagnosis.by_cause("warn")),
        checks=[_check(one, diagnosis, release, mended) for one in shown],
        smoke=snapshot.smoke,
        proofs=snapshot.proofs,
        recorded=snapshot.findings if goal_saved_in(snapshot) is diagnosis.goal else None,
        goal=diagnosis.goal.id,
        applications=versions.applications(evidence),
        suggested_goals=_suggested_goals(diagnosis) if diagnosis.goal is GEMMA3N else [],
        taken_at=snapshot.taken_at,
    )
    _add_changes(report, snapshot)
    return report


def _add_changes(report: Report, snapshot: Snapshot) -> None:
    earlier = snapshot.since or stack.last_good(snapshot.evidence)
    if earlier is None:
        return
    now, is_own = stack.record_of(snapshot), snapshot.since is None
    report.compared_with = Baseline("last-good" if is_own else "snapshot", earlier.taken_at)
    report.changes = changes_between(earlier, now)
    layers = ((cause, report.first_showing(cause).layer) for cause in report.root_causes)
    mark_suspects(report.changes, ((cause, layer) for cause, layer in layers if layer))
    # Another release's packages and Linux kernel are no way back for this one.
    if not any(change.what == stack.DISTRIBUTION for change in report.changes):
        suspects = [change for change in report.changes if change.explains]
        with suppress(Unknown), parsing_evidence():
            report.way_back = way_back(suspects, snapshot.evidence, is_looked_up=is_own)


def _suggested_goals(diagnosis: Diagnosis) -> list[str]:
    """Return the installed applications, and `igpu` where the IOMMU is off for its sake."""
    findings = diagnosis.findings
    outcomes = {check.id: findings[check.id].outcome for check in APPLICATIONS}
    installed = [name for name, one in outcomes.items() if one.status not in ("skipped", "unknown")]
    is_half_ready = findings["vulkan"].status == "pass" and findings["iommu"].status == "fail"
    return [*installed, "igpu"] if is_half_ready else installed


def _check(
    finding: Finding, diagnosis: Diagnosis, release: system.Release | None, mended: Collection[str]
) -> CheckReport:
    check, outcome = finding.check, finding.outcome
    if finding.blocked_by:
        summary = f"blocked by {diagnosis.findings[finding.blocked_by].outcome.cause}"
        return CheckReport(check.id, check.title, "blocked", summary, blocked_by=finding.blocked_by)
    report = CheckReport(
        check.id, check.title, outcome.status, one_line(outcome.summary), outcome.cause
    )
    report.evidence = [one_line(line) for line in outcome.evidence[:20] if line]
    report.alternatives = [Alternative(*pair) for pair in outcome.alternatives]
    if outcome.cause:
        report.remedy = fix_for(outcome, release, diagnosis.subject.evidence.user.name)
        report.remedy.by_setup = check.id in mended
        report.tracker = causes()[outcome.cause].tracker
        report.layer = outcome.layer or causes()[outcome.cause].layer
    return report


def one_line(text: str) -> str:
    """Shorten a machine's text to one line, so that it cannot pose as more of the report."""
    return " ".join(text[:LONGEST_LINE].split())


def hardware_of(evidence: Evidence) -> Hardware:
    hardware = Hardware()
    with suppress(Unknown), parsing_evidence():
        device = npu.required(evidence)
        hardware.npu = described = NpuReport(device.chip.family, device.pci.address)
        described.firmware = npu.loaded_firmware(evidence)
        if told := npu.answers(evidence):
            described.columns, described.rows = told.columns, told.rows
            described.compute_tiles = told.columns * told.rows
            described.driver_interface = told.interface
    with suppress(Unknown), parsing_evidence():
        gpu = igpu.required(evidence)
        sizes = (gpu.memory("vram"), gpu.memory("gtt"))
        hardware.igpu = IgpuReport(gpu.gfx, gpu.pci.address, gpu.compute_units, *sizes)
    return hardware
