"""Writes the report in Prometheus's text format, for node_exporter's textfile collector."""

from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from gemma3n_setup.checks.report import Report
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common.text import printable

VERDICTS = ("ready", "configured", "not-ready")
INFO = ("distribution", "kernel", "npu", "npu_firmware", "gfx")
GAUGES = {
    "verdict": ("1 for the doctor's verdict, and 0 for the others.", ("verdict",)),
    "goal": ("1 for the goal that the verdict is for.", ("goal",)),
    "check": ("1 for each check, with its status.", ("check", "status")),
    "cause": ("1 for each cause that was found.", ("cause", "kind")),
    "smoke_stage_seconds": ("Time of each smoke stage that ran.", ("stage", "device", "status")),
    "smoke_stage_ran_there": (
        "1 for the grade that a stage's counters give.",
        ("stage", "device", "grade"),
    ),
    "info": ("Always 1. The labels describe the machine.", INFO),
}


class Metrics:
    def __init__(self, *shared_labels: str) -> None:
        self.registry = CollectorRegistry()
        self.gauges = {
            name: Gauge(
                f"gemma3n_setup_{name}", meaning, shared_labels + labels, registry=self.registry
            )
            for name, (meaning, labels) in GAUGES.items()
        }

    def add(self, report: Report, snapshot: Snapshot, *shared: str) -> None:
        def put(gauge: str, value: float, *labels: str | None) -> None:
            self.gauges[gauge].labels(*(printable(one or "") for one in shared + labels)).set(value)

        for name in VERDICTS:
            put("verdict", name == report.verdict, name)
        put("goal", 1, report.goal)
        for check in report.checks:
            put("check", 1, check.id, check.status)
        for kind, names in (("root", report.root_causes), ("warning", report.warnings)):
            for name in names:
                put("cause", 1, name, kind)
        for stage in report.smoke.stages if report.smoke else ():
            if stage.seconds is not None:
                put("smoke_stage_seconds", stage.seconds, stage.name, stage.device, stage.status)
            if stage.ran_there:
                put("smoke_stage_ran_there", 1, stage.name, stage.device, stage.ran_there.grade)
        npu, igpu = report.hardware.npu, report.hardware.igpu
        about_npu = (npu.family, npu.firmware) if npu else (None, None)
        kernel = snapshot.evidence.kernel_release
        put("info", 1, report.distribution, kernel, *about_npu, igpu.gfx if igpu else None)

    def __str__(self) -> str:
        return generate_latest(self.registry).decode()


def as_metrics(report: Report, snapshot: Snapshot) -> str:
    metrics = Metrics()
    metrics.add(report, snapshot)
    return str(metrics)


def as_fleet_metrics(
    hosts: Mapping[str, tuple[Report, Snapshot]], unreachable: Iterable[str]
) -> str:
    metrics = Metrics("host")
    meaning = "1 if the host could be examined."
    reachable = Gauge("gemma3n_setup_reachable", meaning, ["host"], registry=metrics.registry)
    for name, (report, snapshot) in sorted(hosts.items()):
        metrics.add(report, snapshot, name)
        reachable.labels(printable(name)).set(1)
    for name in sorted(unreachable):
        reachable.labels(printable(name)).set(0)
    return str(metrics)
