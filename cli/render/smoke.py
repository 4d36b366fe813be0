"""Draws the smoke inference's stages."""

from rich.console import Group, RenderableType

from gemma3n_setup.cli.terminal import is_narrow, out, plain, table_of
from gemma3n_setup.inference.smoke.report import DEVICE_NAMES, SmokeReport, Stage

STYLES = {"pass": "green", "fail": "bold red", "not-run": "yellow"}
GRADE_STYLES = {"proven": "green", "likely": "", "not-used": "bold red", "unknown": "dim"}


def describe_stage(stage: Stage) -> str:
    slow = " (a first run compiles shaders)" if stage.device == "igpu" else ""
    return f"Smoke inference: {stage.name} on the {DEVICE_NAMES[stage.device]}{slow}"


def draw_stages(report: SmokeReport) -> RenderableType:
    is_graded = any(stage.ran_there for stage in report.stages)
    table = table_of(
        "Stage", "Device", "Result", *(["Ran there"] if is_graded else []), "Error", "Time"
    )
    is_cramped = is_narrow() or (is_graded and out.width < 100)
    if not is_cramped:
        table.add_column(overflow="fold")  # for each stage's detail
    details = [plain(f"{stage.name}: {_detail(stage)}") for stage in report.stages if is_cramped]
    for stage in report.stages:
        table.add_row(
            plain(stage.name),
            DEVICE_NAMES[stage.device],
            plain(stage.status, STYLES[stage.status]),
            *([_grade(stage)] if is_graded else []),
            "" if stage.error is None else f"{stage.error:.2g}",
            "" if stage.seconds is None else f"{stage.seconds:.2f} s",
            *([] if details else [plain(_detail(stage))]),
        )
    return Group(plain(f"Model: {report.model}"), table, *details)


def _grade(stage: Stage) -> RenderableType:
    said = stage.ran_there
    return plain(said.grade, GRADE_STYLES[said.grade]) if said else ""


def _detail(stage: Stage) -> str:
    said = stage.ran_there
    return f"{stage.detail}; {said.detail}" if said and stage.status == "pass" else stage.detail


def draw_smoke(report: SmokeReport) -> RenderableType:
    if stage := report.first_failure:
        verdict = plain(f"Failed at {stage.name} ({stage.cause}).", "bold red")
    elif report.proves_both_devices:
        verdict = plain("Passed: prefill on the NPU, decode on the iGPU.", "bold green")
    elif all(stage.device == "cpu" for stage in report.stages):
        verdict = plain("Passed on the CPU. This says nothing about an NPU or an iGPU.", "bold")
    elif len(report.stages) == 1:
        is_tried = report.stages[0].status == "pass"
        said = "Passed on the NPU. The iGPU was not tried." if is_tried else "Nothing was tried."
        verdict = plain(said, "bold yellow")
    else:
        verdict = plain("Passed on the iGPU. The NPU was not tried.", "bold yellow")
    return Group(draw_stages(report), verdict)
