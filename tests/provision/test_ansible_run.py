"""The real Ansible, on playbooks that touch nothing but a temporary folder."""

import json
import os
import signal
import sys

import pytest

from gemma3n_setup.common.itself import PACKAGES
from gemma3n_setup.provision.ansible.running import Launch, run_playbook


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_COLLECTIONS_PATH", str(PACKAGES))
    monkeypatch.setenv("ANSIBLE_PYTHON_INTERPRETER", sys.executable)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")

    def run(tasks, variables, listen):
        playbook = tmp_path / "play.yml"
        playbook.write_text(
            json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
        )
        return run_playbook([str(playbook)], variables, tmp_path / "log", listen, Launch())

    return run


def test_values_stay_text_and_a_failure_is_reported(play, tmp_path):
    events, text = [], "{{ 6 * 7 }} \U0001f600 'a' \"b\""
    tasks = [
        {
            "name": "Write",
            "copy": {"content": "{{ given.deep[0] }}", "dest": str(tmp_path / "out")},
        },
        {"name": "Break", "shell": "echo the reason >&2; exit 1"},
    ]
    assert play(tasks, {"given": {"deep": [text]}}, events.append) != 0
    assert (tmp_path / "out").read_text() == text
    assert [(event.kind, event.task) for event in events] == [
        ("task", "Write"), ("changed", "Write"), ("task", "Break"), ("failed", "Break"),
    ]  # fmt: skip
    assert "the reason" in events[-1].message
    assert (tmp_path / "log").stat().st_mode & 0o777 == 0o600


def test_an_empty_string_does_not_arrive_as_null(play):
    assert play([{"assert": {"that": "given == ''"}}], {"given": ""}, lambda _: None) == 0


def test_an_interrupt_lets_the_running_task_finish_and_starts_no_other(play, tmp_path):
    tasks = [
        {"shell": f"kill -{signal.SIGINT.value} {os.getpid()}; sleep 0.5; touch {tmp_path}/first"},
        {"shell": f"touch {tmp_path}/second"},
    ]
    with pytest.raises(KeyboardInterrupt):
        play(tasks, {"unused": 0}, lambda _: None)
    assert ((tmp_path / "first").exists(), (tmp_path / "second").exists()) == (True, False)
