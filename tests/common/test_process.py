import os
import pwd
import select
import signal
import subprocess
import sys
import tempfile

import pytest

from gemma3n_setup.common import process
from gemma3n_setup.module_utils import host

TIDY = """
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit("tidied up"))
time.sleep(600)
"""


def test_a_command_past_its_deadline_may_stop_its_own_children():
    done = process.run([sys.executable, "-S", "-c", TIDY], 2)
    assert (done.status, done.stderr) == (None, "tidied up\n")


def test_a_killed_command_is_not_blamed_on_its_last_line():
    assert "lack of memory" in process.run(["sh", "-c", "echo fine; kill -9 $$"], 60).complaint()


def test_large_input_and_output_pass_without_a_temporary_folder(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/nonexistent")
    given = b"0123456789" * 500_000
    assert process.run(["cat"], 60, stdin=given).stdout == given[-process.OUTPUT_LIMIT :].decode()


def test_a_command_need_not_read_its_input():
    assert process.run(["true"], 60, stdin=bytes(1 << 20)).status == 0


def test_a_daemon_that_keeps_the_output_open_is_not_waited_for():
    done = process.run(["sh", "-c", "sleep 600 & echo $!"], 300)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert done.status == 0


def test_ctrl_c_lets_a_command_that_changes_the_machine_finish(tmp_path):
    # More than a pipe holds, so the signal comes only once the runner is reading.
    script = f"head -c 2000000 /dev/zero; kill -INT $PPID; sleep 0.3; echo; touch {tmp_path}/done"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            host.run("sh", "-c", script)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (tmp_path / "done").exists()


def test_a_command_has_a_session_that_the_terminals_ctrl_c_does_not_reach():
    session = host.run(sys.executable, "-S", "-c", "import os; print(os.getsid(0))")
    assert int(session) != os.getsid(0)


def test_a_command_for_another_user_keeps_none_of_roots_groups(monkeypatch):
    options = {}
    monkeypatch.setattr(
        process, "run_to_end", lambda *_, **given: options.update(given) or (0, "", "")
    )
    nobody = pwd.getpwnam("nobody")
    process.run(["id"], 60, user=nobody)
    identity = [options.get(name) for name in ("user", "group", "extra_groups")]
    assert identity == [nobody.pw_uid, nobody.pw_gid, []]


def test_a_tethered_command_ends_when_its_caller_is_killed(tmp_path):
    os.mkfifo(alive := tmp_path / "alive")
    # It speaks once its watcher has started, which is when its input arrives.
    command = ["sh", "-c", f"read x; exec >{alive}; echo; exec sleep 600"]
    running = f"from gemma3n_setup.common.process import run; run({command}, 600, stdin=b'x', is_tethered=True)"
    with subprocess.Popen([sys.executable, "-c", running]) as caller, alive.open("rb", 0) as pipe:
        pipe.read(1)
        caller.kill()
        assert select.select([pipe], [], [], 60)[0]


def test_commands_run_side_by_side(tmp_path):
    meeting = "touch {}; until [ -e {} ]; do sleep 0.01; done"
    one, two = tmp_path / "one", tmp_path / "two"
    commands = [["sh", "-c", meeting.format(*pair)] for pair in ((one, two), (two, one))]
    assert process.first_to_fail(commands, 30) is None


@pytest.mark.parametrize(
    ("ending", "seconds", "status"), [("exit 3", 600, 3), ("sleep 600", 2, None)]
)
def test_one_failure_or_the_deadline_stops_the_commands_beside_it(
    tmp_path, ending, seconds, status
):
    waiting = f"echo $$ >{tmp_path}/pid; exec sleep 600"
    failing = f"until [ -s {tmp_path}/pid ]; do sleep 0.01; done; echo why; {ending}"
    failed = process.first_to_fail([["sh", "-c", failing], ["sh", "-c", waiting]], seconds)
    assert failed == process.Finished(status, "", "why\n")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
