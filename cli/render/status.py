"""Draws a status as plain lines, since rich's tables cost too much to redraw each second."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from gemma3n_setup.checks.status.report import DeviceLoad, Holder, RunningServer, Status
from gemma3n_setup.cli.terminal import as_called
from gemma3n_setup.common.text import as_age, counted, printable

LABEL_WIDTH = 9
VERDICT_STYLES = {"ready": "bold green", "configured": "bold yellow", "not-ready": "bold red"}
STATE_STYLES = {"active": "green", "failed": "bold red"}
DEVICE_NAMES = {"cpu": "CPU", "npu": "NPU", "igpu": "iGPU"}
HEADINGS = ("Device", "PID", "Process", "User", "Load", "Memory")
NUMBER_COLUMNS = (1, 4, 5)


def draw_status(status: Status) -> Text:
    parts = (summary_lines(status), device_lines(status), process_lines(status), note_lines(status))
    return Text("\n\n").join(Text("\n").join(lines) for lines in parts if lines)


def labelled(label: str, *parts: str | tuple[str, str]) -> Text:
    """Return a line with a label. Each part is a text, or a text and its style."""
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(
        (label.ljust(LABEL_WIDTH), "bold"), *((_in_one_line(text), style) for text, style in styled)
    )


def _in_one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def duration(seconds: float) -> str:
    """Return how long ago something was, to the second if it was just now."""
    return as_age(seconds, in_seconds_too=True)


def summary_lines(status: Status) -> list[Text]:
    own = [labelled("Server", _serving(one)) for one in status.servers if not one.is_service]
    return [*_verdict_lines(status), *_service_lines(status), *own]


def _verdict_lines(status: Status) -> list[Text]:
    doctor = as_called("gemma3n-setup doctor")
    if (last := status.verdict) is None:
        return [labelled("Verdict", f"none yet. {doctor} gives one")]
    style = "dim" if last.outdated_by else VERDICT_STYLES[last.verdict]
    when = f", {duration(last.age_seconds)} ago, for {last.user}"
    lines = [labelled("Verdict", (last.verdict, style), when)]
    for title, causes in (("causes", last.root_causes), ("warnings", last.warnings)):
        if causes:
            lines.append(labelled("", f"{title}: {', '.join(causes)}"))
    if last.outdated_by:
        lines.append(labelled("", (f"{last.outdated_by} since. Run {doctor}", "yellow")))
    return lines


def _service_lines(status: Status) -> list[Text]:
    if (service := status.service) is None:
        return [labelled("Service", "not installed")]
    restarts = f" after {counted(service.restarts, 'restart')}" if service.restarts else ""
    state = (service.state, STATE_STYLES.get(service.state, "yellow"))
    lines = [labelled("Service", state, restarts)]
    lines += [labelled("", _serving(one)) for one in status.servers if one.is_service]
    if service.last_errors is None:
        lines.append(labelled("", ("its log is empty, or closed to this user", "dim")))
    for error in service.last_errors or ():
        lines.append(
            labelled(
                "", (f"{duration(status.taken_at - error.at)} ago: ", "dim"), (error.text, "red")
            )
        )
    return lines


def _serving(server: RunningServer) -> str:
    device = DEVICE_NAMES.get(server.device, server.device)
    return f"{server.model} on the {device} at {server.address}"


def device_lines(status: Status) -> list[Text]:
    power = status.power
    drawn = (
        f"{power.socket_watts:.1f} W for the whole socket ({power.sensor})"
        if power
        else "no sensor"
    )
    return [
        labelled("NPU", _load(status.npu, "amdxdna")),
        labelled("iGPU", _load(status.igpu, "amdgpu")),
        labelled("Power", drawn),
    ]


def _load(device: DeviceLoad | None, driver: str) -> str:
    if device is None:
        return f"none that {driver} drives"
    if device.is_asleep:
        return "asleep"
    load = (
        "awake, with no load sensor"
        if device.load_percent is None
        else f"{device.load_percent:.0f}% busy"
    )
    return load if device.watts is None else f"{load}, {device.watts:.1f} W on its own rail"


def process_lines(status: Status) -> list[Text]:
    if not status.processes:
        return [Text("No process is seen to hold the NPU or the iGPU.")]
    rows = [HEADINGS, *map(_cells, status.processes)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    heading, *lines = (_aligned(row, widths) for row in rows)
    return [Text.styled(heading, "bold"), *map(Text, lines)]


def _cells(holder: Holder) -> tuple[str, ...]:
    load = "-"
    if holder.load_percent is not None:
        load = f"{holder.load_percent:.0f}%"
    elif holder.completions_per_second is not None:
        load = f"{holder.completions_per_second:,.0f} jobs/s"
    memory = "-" if holder.memory_bytes is None else f"{holder.memory_bytes / 2**20:,.0f} MiB"
    names = map(_in_one_line, (holder.name, holder.user))
    return (DEVICE_NAMES[holder.device], str(holder.pid), *names, load, memory)


def _aligned(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = []
    for column, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        padding = " " * (width - cell_len(cell))
        padded.append(padding + cell if column in NUMBER_COLUMNS else cell + padding)
    return "  ".join(padded)


def note_lines(status: Status) -> list[Text]:
    return [
        Text.styled(f"{note[0].upper()}{_in_one_line(note[1:])}.", "dim") for note in status.notes
    ]
