"""`status` on a machine in a folder: once, as documents, and live at a terminal."""

import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gemma3n_setup.cli.render.status_graphs import graph
from gemma3n_setup.inference.llama_cpp.notices import Notice, posted
from tests.busy_machine import GPU_NODE, NPU_NODE, BusyMachine, amdgpu_fdinfo, amdxdna_fdinfo
from tests.documents import require_its_schema

HOSTILE = '[red]\x1b[2J"\nx'
NPU_COLUMNS = (46, "8H", *[90] * 8)


@pytest.fixture
def busy(tmp_path, monkeypatch, home):
    machine = BusyMachine(tmp_path / "machine").install(monkeypatch.setattr)
    machine.start(700, "flm")
    machine.hold(700, NPU_NODE, amdxdna_fdinfo(1))
    machine.set_driver((700, 1, 500), (700, 2, 35))
    machine.start(800, HOSTILE)
    machine.hold(800, GPU_NODE, amdgpu_fdinfo(2, 10**9))
    machine.set_metrics(17.25, NPU_COLUMNS, (116, "H", 1200))
    machine.set_igpu(gpu_busy_percent=12)
    log = [
        (time.time() - 7300, "error: no model"),
        (0, "all is well"),
        (1, list(b"failed \x1b[2J")),
    ]
    tools = machine.install_service("active", *log)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    notice = Notice(
        address="http://127.0.0.1:8080",
        port=8080,
        model="gemma4-it:e2b",
        model_file="",
        encoder_file=None,
        device="npu",
        api_key_file=None,
        can_chat=True,
        is_service=True,
    )
    with posted(notice, pytest.fail):
        yield machine


def printed(busy, *arguments):
    command, variables = busy.command("status", *arguments), os.environ | {"COLUMNS": "120"}
    return subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=120, env=variables
    ).stdout


def test_the_text_names_the_service_the_devices_and_their_processes(busy):
    text = printed(busy)
    for part in (
        "active after 2 restarts\n         gemma4-it:e2b on the NPU at http://127.0.0.1:8080\n",
        "2 hours ago: error: no model\n",
        "NPU      90% busy, 1.2 W on its own rail\niGPU     12% busy\nPower    17.2 W for the whole",
        r'800  [red]\x1b[2J"\nx ',
        r"failed \x1b[2J",
    ):
        assert part in text
    assert re.search(r"NPU +700 +flm +\w+ +0 jobs/s +64 MiB", text)
    assert "\x1b" not in text
    assert "all is well" not in text


def test_the_json_has_the_counters(busy):
    status = require_its_schema(["status"], json.loads(printed(busy, "--json")))
    flm, other = status["processes"]
    assert (flm["contexts"], flm["completions"], flm["load_percent"]) == (2, 535, None)
    assert (other["name"], other["load_percent"], other["memory_bytes"]) == (HOSTILE, 0, 3 << 20)
    assert status["power"] == {"socket_watts": 17.25, "sensor": "amdgpu gpu_metrics"}


def test_the_metrics_parse_and_leave_out_what_is_not_seen(busy, tmp_path):
    assert printed(busy, "--format=prometheus", "--output", tmp_path / "s.prom") == ""
    text = (tmp_path / "s.prom").read_text()
    samples = {
        (one.name.removeprefix("gemma3n_setup_status_"), one.labels.get("device")): one
        for family in text_string_to_metric_families(text)
        for one in family.samples
    }
    assert samples["process_completions_total", "npu"].value == 535
    assert samples["device_load_ratio", "igpu"].value == 0.12
    assert samples["process", "igpu"].labels["name"] == '[red]\\x1b[2J"\nx'
    assert not {("process_load_ratio", "npu"), ("verdict", None)} & samples.keys()


def test_a_sleeping_npu_stays_asleep_and_its_holder_is_still_shown(busy):
    busy.sysfs.set_npu_asleep(True)
    assert re.search(r"NPU +asleep\n(?s:.*)700 +flm +\w+ +0 jobs/s +64 MiB", printed(busy))
    assert busy.queries == []


def test_a_machine_without_either_device_has_a_status(cli, home):
    done = cli("status", "--json")
    assert (done.status, done.json["servers"]) == (0, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--watch", "needs a terminal"),
        ("--interval 5", "goes with --watch"),
        ("--watch --interval 0", "not in the range"),
        ("--output x", "needs --format"),
        ("--json --output /no/such/folder", "Cannot write"),
    ],
)
def test_bad_flags_are_refused(cli, arguments, words):
    done = cli("status", *arguments.split())
    assert (done.status, words in done.stderr) == (2, True), done.stderr


def test_watching_as_json_gives_a_line_each_time(busy):
    with subprocess.Popen(
        busy.command("status", "--watch", "--json"), stdout=subprocess.PIPE
    ) as child:
        try:
            first, second = (json.loads(child.stdout.readline()) for _ in range(2))
        finally:
            child.kill()
    assert second["taken_at"] - first["taken_at"] >= 1


def test_a_graph_tells_a_gap_from_a_zero():
    assert graph([None, 0, 25, 50, 75, 100, 900], 100, 2) == ["    ▄██", " ▁▄████"]


class Terminal:
    def __init__(self, ours):
        self.ours, self.written = ours, b""

    def resize(self, columns, rows):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def frame_with(self, pattern):
        """Return the lines of the next frame that matches, as far as its last line of text."""
        for _ in range(30):
            start = len(self.written)
            while b"q to quit" not in self.written[start:]:
                self.written += os.read(self.ours, 1 << 16)
            frame = self.written.decode(errors="ignore").rpartition("\x1b[H")[2]
            if re.search(pattern, frame := re.sub(r"\x1b\[[\d;?]*[a-zA-Z]|\r", "", frame)):
                return frame.rstrip().split("\n")
        raise AssertionError(frame)

    def rest(self):
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                self.written += os.read(self.ours, 1 << 16)
        return self.written


@contextmanager
def watching(busy, **variables):
    ours, theirs = pty.openpty()
    (terminal := Terminal(ours)).resize(100, 30)
    environment = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
    with subprocess.Popen(
        busy.command("status", "--watch"),
        env=environment | {"TERM": "xterm"} | variables,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    ) as child:
        os.close(theirs)
        try:
            yield terminal, child
        finally:
            child.kill()
            os.close(ours)


def is_restored(terminal):
    written, flags = terminal.rest(), termios.tcgetattr(terminal.ours)[3]
    return (
        flags & termios.ECHO
        and written.endswith(b"\x1b[?1049l\x1b[?25h")
        and b"Traceback" not in written
    )


def test_the_live_view_follows_the_machine_and_the_window(busy):
    with watching(busy) as (terminal, child):
        terminal.frame_with("12% busy")
        busy.set_igpu(gpu_busy_percent=100)
        for pid in range(900, 930):
            busy.start(pid, "llama-server")
            busy.hold(pid, GPU_NODE, amdgpu_fdinfo(pid))
        terminal.frame_with(r"(?s)100% busy *\n +█+ 0-100% *\n +▂+█.*llama-server")
        terminal.resize(50, 20)
        lines = terminal.frame_with(r"\A.{50}\n(?s:.*)and \d+ more")
        assert (len(lines) <= 20, max(map(len, lines))) == (True, 50)
        os.write(terminal.ours, b"q")
        assert is_restored(terminal)
        assert (child.wait(), b"\x1b[2J" in terminal.written) == (0, False)


def test_the_live_view_keeps_to_ascii_where_it_must_and_ends_on_ctrl_c(busy):
    with watching(busy, LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0") as (terminal, child):
        terminal.frame_with(r"90% busy.*\n +\S+ 0-100% *\n +#")
        child.send_signal(signal.SIGINT)
        assert is_restored(terminal)
        assert (child.wait(), b"\\u" in terminal.written) == (130, False)
