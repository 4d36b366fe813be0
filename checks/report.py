"""The doctor's report as data. Its JSON is a public contract, and every format is drawn from it."""

import shlex
from contextlib import suppress
from string import Template
from typing import Literal

import msgspec

from gemma3n_setup.checks.diagnosis import Diagnosis, Finding, parsing_evidence
from gemma3n_setup.checks.facts import igpu, npu, system
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.inference.smoke_report import SmokeReport
from gemma3n_setup.profiles.causes import Remedy, causes

WAITING = {
    "reboot": Remedy(
        "The fix is installed. If you have rebooted already, pick the newest kernel at boot.",
        then="reboot",
    ),
    "login": Remedy("The fix is in place. On a desktop, a restart is the sure way.", then="login"),
}


class Fix(msgspec.Struct):
    summary: str
    commands: list[str]
    needs_root: bool
    then: Literal["login", "reboot"] | None
    confirm: str
    # Whether `gemma3n-setup setup` does it on this distribution.
    by_setup: bool


class CheckReport(msgspec.Struct):
    id: str
    title: str
    status: str
    summary: str
    cause: str | None = None
    evidence: list[str] = []
    remedy: Fix | None = None
    blocked_by: str | None = None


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


class Report(msgspec.Struct, kw_only=True):
    schema: int = 1
    verdict: Literal["ready", "configured", "not-ready"]
    synthetic: bool
    distribution: str | None
    user: str
    profile: str
    hardware: Hardware
    root_causes: list[str]
    warnings: list[str]
    checks: list[CheckReport]
    smoke: SmokeReport | None

    def first_showing(self, cause: str) -> CheckReport:
        return next(check for check in self.checks if check.cause == cause)


def report_on(diagnosis: Diagnosis) -> Report:
    snapshot, release = diagnosis.subject.snapshot, None
    evidence = snapshot.evidence
    with suppress(Unknown):
        release = system.release(evidence)
    return Report(
        verdict=diagnosis.verdict,
        synthetic=snapshot.synthetic,
        distribution=release.name if release else None,
        user=evidence.user.name,
        profile=diagnosis.subject.profile.name,
        hardware=hardware_of(evidence),
        root_causes=list(diagnosis.by_cause("fail")),
        warnings=list(diagnosis.by_cause("warn")),
        checks=[_check(f, diagnosis, release) for f in diagnosis.findings.values()],
        smoke=snapshot.smoke,
    )


def fix_for(
    cause: str, release: system.Release | None, user: str | None, waits_for: str | None = None
) -> Fix:
    record = causes()[cause]
    names = (*(release.lineage if release else ()), "any")
    remedy = next(record.remedies[name] for name in names if name in record.remedies)
    remedy = WAITING[waits_for] if waits_for else remedy
    quoted = shlex.quote(user) if user else '"$USER"'
    commands = [Template(command).safe_substitute(user=quoted) for command in remedy.commands]
    by_setup = record.step is not None and not waits_for and bool(release and release.supported)
    needs_root = any("sudo " in command for command in commands)
    return Fix(remedy.summary, commands, needs_root, remedy.then, record.confirm, by_setup)


def _check(finding: Finding, diagnosis: Diagnosis, release: system.Release | None) -> CheckReport:
    check, outcome = finding.check, finding.outcome
    if finding.blocked_by:
        cause = diagnosis.findings[finding.blocked_by].outcome.cause
        summary = f"blocked by {cause}"
        return CheckReport(check.id, check.title, "blocked", summary, blocked_by=finding.blocked_by)
    user = diagnosis.subject.evidence.user.name
    remedy = fix_for(outcome.cause, release, user, outcome.waits_for) if outcome.cause else None
    evidence = list(outcome.evidence)
    return CheckReport(
        check.id, check.title, outcome.status, outcome.summary, outcome.cause, evidence, remedy
    )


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
