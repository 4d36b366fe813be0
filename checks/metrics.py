"""The report in Prometheus's text format, for node_exporter's textfile collector."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from gemma3n_setup.checks.report import Report
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common.text import printable

VERDICTS = ("ready", "configured", "not-ready")


def as_metrics(report: Report, snapshot: Snapshot) -> str:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"gemma3n_setup_{name}", meaning, labels, registry=registry)

    verdict = gauge("verdict", "1 for the doctor's verdict, and 0 for the others.", "verdict")
    for name in VERDICTS:
        verdict.labels(name).set(name == report.verdict)
    checks = gauge("check", "1 for each check, with its status.", "check", "status")
    for check in report.checks:
        checks.labels(check.id, check.status).set(1)
    found = gauge("cause", "1 for each cause that was found.", "cause", "kind")
    for kind, names in (("root", report.root_causes), ("warning", report.warnings)):
        for name in names:
            found.labels(name, kind).set(1)
    seconds = gauge(
        "smoke_stage_seconds", "Time of each smoke stage that ran.", "stage", "device", "status"
    )
    for stage in report.smoke.stages if report.smoke else ():
        if stage.seconds is not None:
            seconds.labels(printable(stage.name), stage.device, stage.status).set(stage.seconds)

    npu, igpu = report.hardware.npu, report.hardware.igpu
    versions = {
        "distribution": report.distribution,
        "kernel": snapshot.evidence.kernel_release,
        "npu": npu.family if npu else None,
        "npu_firmware": npu.firmware if npu else None,
        "gfx": igpu.gfx if igpu else None,
    }
    info = gauge("info", "Always 1. The labels describe the machine.", *versions)
    info.labels(*(printable(value or "") for value in versions.values())).set(1)
    return generate_latest(registry).decode()
