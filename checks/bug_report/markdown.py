"""Writes a report to paste into a GitHub issue.

Whatever came from the machine stands in a code fence, where it can be no link, image, HTML or
mention. The text outside the fences is the tool's own.
"""

import re
from collections.abc import Iterable, Iterator

from gemma3n_setup.checks.facts import package_log
from gemma3n_setup.checks.facts.evidence import lines_if_any
from gemma3n_setup.checks.goals import GEMMA3N, GOALS
from gemma3n_setup.checks.report import CheckReport, Report
from gemma3n_setup.checks.snapshot import MARKDOWN_HEADING, Evidence, Snapshot
from gemma3n_setup.common.text import as_date, printable
from gemma3n_setup.inference.smoke.report import Stage
from gemma3n_setup.profiles.causes import causes

GITHUB_LIMIT = 65_536
BLOCK_LIMIT, CAUSE_LIMIT = 4000, 1500
CHANGES_SHOWN = 20
# What maintainers ask reporters to paste: the device that it is about, and its evidence's names.
ATTACHMENTS = {
    "Kernel log": (None, ["kernel-log"]),
    "Modules and packages": (None, ["modules", "dkms-sources", "packages"]),
    "NPU firmware": ("npu", ["npu-firmware"]),
    "XRT": ("npu", ["xrt-libraries", "pyxrt", "xrt-examine", "xrt-validate", "flm-validate"]),
    "Vulkan and ROCm": ("igpu", ["vulkaninfo", "rocminfo", "rocm-versions", "kfd-nodes"]),
}


def as_markdown(report: Report, snapshot: Snapshot) -> str:
    text, ending = "", "\n_More was left out, to fit GitHub's limit._\n"
    for section in _sections(report, snapshot):
        # GitHub may count in UTF-16 units or bytes; bytes are the stricter.
        if len((text + section + ending).encode()) > GITHUB_LIMIT:
            return text + ending
        text += section
    return text


def _sections(report: Report, snapshot: Snapshot) -> Iterator[str]:
    example = " (a synthetic example)" if report.synthetic else ""
    goal = "" if report.goal == GEMMA3N.id else f" for {GOALS[report.goal].title}"
    yield f"{MARKDOWN_HEADING} {report.verdict}{goal}{example}\n\n"
    if fault := report.application_fault:
        yield f"The platform is proven, so this belongs with {fault.title}: {fault.tracker}\n\n"
    for label, status in (("Root cause", "fail"), ("Warning", "warn")):
        yield from (_cause(label, check) for check in report.to_mend(status))
    if report.compared_with:
        yield f"### What changed {report.compared_with}\n\n" + _fenced(_changes(report))
    yield "### Machine\n\n" + _fenced(_machine(report, snapshot))
    if report.applications:
        yield "### Applications\n\n" + _fenced(map(str, report.applications))
    rows = (f"{check.status:8} {check.title:18} {check.summary[:110]}" for check in report.checks)
    yield "### Checks\n\n" + _fenced(rows, 2 * BLOCK_LIMIT)
    if report.smoke:
        yield "### Smoke inference\n\n" + _fenced(
            [report.smoke.model, *map(_stage, report.smoke.stages)]
        )
    if history := snapshot.setup:
        failure = history.last_failure
        failed = (
            [f"Failed {history.last_failure_at}: {failure.task}: {failure.evidence}"]
            if failure
            else []
        )
        yield _folded("What setup did", [*history.changed, f"Last run {history.last_run}", *failed])
    if changes := package_log.changes(snapshot.evidence):
        yield _folded("What the package manager changed last", changes[:CHANGES_SHOWN])
    for title, (device, names) in ATTACHMENTS.items():
        if device not in (None, *GOALS[report.goal].devices):
            continue
        if lines := [line for name in names for line in _raw(snapshot.evidence, name)]:
            yield _folded(title, lines)


def _cause(label: str, check: CheckReport) -> str:
    assert check.cause
    assert check.remedy
    record = causes()[check.cause]
    others = "".join(
        f"It could also be `{one.cause}`: {one.test}.\n\n" for one in check.alternatives
    )
    return (
        f"### {label}: {record.title} (`{check.cause}`)\n\n"
        + _fenced([check.summary, *check.evidence], CAUSE_LIMIT)
        + others
        + "Remedy:\n\n"
        + _fenced([check.remedy.summary, *check.remedy.commands], CAUSE_LIMIT)
        + f"If its remedy does not help, this belongs with: {record.tracker}\n\n"
    )


def _changes(report: Report) -> list[str]:
    return [
        str(change) + (f" (can explain {', '.join(change.explains)})" if change.explains else "")
        for change in report.changes or ()
    ] or ["no version or option"]


def _stage(stage: Stage) -> str:
    facts = [f"{stage.name} on {stage.device}"]
    if stage.error is not None:
        facts.append(f"error {stage.error:.2g}")
    if stage.seconds is not None:
        facts.append(f"{stage.seconds} s")
    return f"{stage.status:8} {', '.join(facts)}: {stage.detail}"


def _machine(report: Report, snapshot: Snapshot) -> Iterator[str]:
    evidence = snapshot.evidence

    def joined(name: str) -> str:
        return " ".join(line.text for line in lines_if_any(evidence, name))

    yield f"Tool:      gemma3n-setup {snapshot.tool}, profile {report.profile}"
    if report.taken_at:
        yield f"Taken:     {as_date(report.taken_at)}"
    yield f"Model:     {joined('model')}"
    yield f"Processor: {report.support.product if report.support else 'unknown'}"
    yield f"System:    {report.distribution}, Linux {evidence.kernel_release}"
    yield f"Options:   {joined('cmdline') or 'none that concern the accelerators'}"
    yield f"Memory:    {joined('meminfo')}"
    for device in evidence.pci:
        attributes = " ".join(f"{name}={value}" for name, value in device.attributes.items())
        yield f"PCI:       {device.address} driver={device.driver} {attributes}"
    if session := evidence.session:
        yield f"ulimit -l: {'unlimited' if session.memlock is None else session.memlock // 1024}"
        yield f"Groups:    {' '.join(session.groups)}"
        yield from (f"Variable:  {name}={value}" for name, value in session.environment.items())


def _raw(evidence: Evidence, name: str) -> Iterator[str]:
    yield from map(str, lines_if_any(evidence, name))
    for entry in evidence.listings.get(name, []):
        yield entry.path + (f" -> {entry.target}" if entry.target else "")
    if (run := evidence.commands.get(name)) and run.stdout + run.stderr:
        yield from (f"$ {name} (exit {run.status})", run.stdout, run.stderr)


def _folded(title: str, lines: Iterable[str]) -> str:
    return f"<details><summary>{title}</summary>\n\n{_fenced(lines)}</details>\n\n"


def _fenced(lines: Iterable[str], limit: int = BLOCK_LIMIT) -> str:
    text = printable("\n".join(filter(None, lines)))
    if len(text) > limit:  # a log's start names the cause, and its end the present
        text = f"{text[: limit // 2]}\n[...]\n{text[-limit // 2 :]}"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}\n\n"
