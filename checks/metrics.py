"""Writes the report in Prometheus's text format, for node_exporter's textfile collector."""

from collections.abc import Iterable, Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from gemma3n_setup.checks.facts import stack
from gemma3n_setup.checks.goals import GEMMA3N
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
    "taken_timestamp_seconds": ("When the machine was examined.", ()),
    "last_ready_timestamp_seconds": ("When Gemma 3n was last proven on it.", ()),
    "change": (
        "1 for each change since then, while Gemma 3n has not been proven again.",
        ("what", "before", "after", "suspect"),
    ),
    "info": ("Always 1. The labels describe the machine.", INFO),
}


class Metrics:
    def __init__(self, *shared_labels: str) -> None:
        self.registry = CollectorRegistry()
        self.gauges = {
            # A gauge without labels would show a 0 before it is set, so it waits for its value.
            name: Gauge(f"gemma3n_setup_{name}", meaning, shared_labels + labels, registry=None)
            for name, (meaning, labels) in GAUGES.items()
        }
        self.registered: set[str] = set()

    def add(self, report: Report, snapshot: Snapshot, *shared: str) -> None:
        def put(gauge: str, value: float, *labels: str | None) -> None:
            chosen, words = self.gauges[gauge], [printable(one or "") for one in shared + labels]
            (chosen.labels(*words) if words else chosen).set(value)
            if gauge not in self.registered:
                self.registry.register(chosen)
                self.registered.add(gauge)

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
        if report.taken_at:
            put("taken_timestamp_seconds", report.taken_at)
        record = stack.last_good(snapshot.evidence)
        is_ready = report.verdict == "ready" and report.goal == GEMMA3N.id
        if last_ready := report.taken_at if is_ready else record and record.taken_at:
            put("last_ready_timestamp_seconds", last_ready)
        for one in () if is_ready or snapshot.since else report.changes or ():
            put("change", 1, one.what, one.before, one.after, "yes" if one.explains else "no")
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
