"""The roles that have the tool install something: their journal entries, and check mode."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils import undo
from ansible_collections.gemma3n.setup.plugins.module_utils.host import HostError
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal
from ansible_collections.gemma3n.setup.plugins.modules import own_folder
from gemma3n_setup.cli.commands import internal, internal_runtime
from gemma3n_setup.common import paths

RELEASED_JOURNAL = Path(__file__).parents[1] / "released/0.1.0/journal.json"


def check_role(folder, role, variables):
    """Run a role under the check_mode keyword, which ansible_check_mode does not show."""
    task = {"import_role": {"name": f"gemma3n.setup.{role}"}, "vars": variables}
    play = {"hosts": "all", "gather_facts": False, "check_mode": True, "tasks": [task]}
    (folder / "play.yml").write_text(json.dumps([play]))
    command = [sys.executable, "-m", "ansible", "playbook", "-v", "-i", "here,", "-c", "local"]
    command += [f"-eansible_python_interpreter={sys.executable}", str(folder / "play.yml")]
    settings = os.environ | {"LC_ALL": "C.UTF-8", "ANSIBLE_PIPELINING": "1"}
    return subprocess.run(
        command, input="", env=settings, capture_output=True, text=True, timeout=300, check=False
    ).stdout


@pytest.mark.parametrize(("answer", "changed"), [("echo", 0), ("echo changed", 2), ("exit 2", 2)])
def test_check_mode_asks_the_tool_what_the_runtime_role_would_change(tmp_path, answer, changed):
    tool = tmp_path / "python"
    tool.write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/calls; cat >{tmp_path}/given; {answer}\n')
    tool.chmod(0o755)
    wheels = "https://me:hunter2@mirror.invalid/"
    variables = {"runtime_npu_architecture": "npu2", "runtime_npu_kernel_wheels": wheels}
    said = check_role(tmp_path, "runtime", variables | {"runtime_python": str(tool)})
    assert (f"changed={changed} " in said, "failed=0" in said) == (True, True), said
    calls = (tmp_path / "calls").read_text()
    assert [call.split()[-1] for call in calls.splitlines()] == ["--check", "--check"]
    assert "hunter2" not in said + calls
    assert json.loads((tmp_path / "given").read_text()) == wheels


def test_check_mode_counts_a_model_that_is_not_linked_as_a_change(tmp_path):
    # In a round, the role leaves the tool's installation to its caller.
    variables = {"model_user": "nobody", "model_name": "/absent.gguf", "__gemma3n_round": {}}
    said = check_role(tmp_path, "model", variables)
    assert ("changed=1 " in said, "failed=0" in said) == (True, True), said


def test_with_check_the_tool_reports_what_is_missing_and_writes_nothing(
    tmp_path, monkeypatch, capsys
):
    for name in ("RUNTIMES", "NPU_KERNEL", "NPU_KERNEL_RECORD", "MODEL_LINK", "MODEL_RECORD"):
        monkeypatch.setattr(paths, name, tmp_path / name)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    internal_runtime.install_runtime(check=True)
    internal.install_npu_kernel("npu2", ready_made=True, check=True)
    internal.install_model("nobody", "E2B", "", check=True)
    assert (capsys.readouterr().out.split(), list(tmp_path.iterdir())) == (["changed"] * 3, [])


@pytest.mark.parametrize("folder", [paths.RUNTIMES, paths.NPU_KERNEL, paths.MODEL_LINK.parent])
def test_a_folder_is_recorded_once_and_never_in_check_mode(tmp_path, folder):
    own_folder.work({"path": str(folder)}, Journal(tmp_path, check_mode=True))
    assert list(tmp_path.iterdir()) == []
    for _ in range(2):
        own_folder.work({"path": str(folder)}, Journal(tmp_path))
    assert Journal(tmp_path).record.folders == [str(folder)]


@pytest.mark.parametrize("folder", ["/srv/models", "/opt/gemma3n-setup/.."])
def test_a_folder_that_undo_would_not_remove_is_refused(tmp_path, folder):
    with pytest.raises(HostError, match="not a folder that undo removes"):
        own_folder.work({"path": folder}, Journal(tmp_path))


def test_undo_removes_the_runtime_and_links_that_a_release_left_unrecorded(tmp_path, monkeypatch):
    for name in ("CACHE", "LOGS", "THIS_BOOT"):
        monkeypatch.setattr(undo, name, tmp_path / name)
    state, installed, model = tmp_path / "state", tmp_path / "opt", tmp_path / "model.gguf"
    for folder in (state / "models", installed / "runtime"):
        folder.mkdir(parents=True)
    model.write_bytes(b"weights")
    (state / "models/model.gguf").symlink_to(model)
    # Its entries name paths of the real machine, so only its keys are kept.
    released = json.loads(RELEASED_JOURNAL.read_text())
    emptied = {key: type(value)() for key, value in released.items()} | {"version": 1}
    (state / "journal.json").write_text(json.dumps(emptied))

    plan = undo.undo(Journal(state), installed)
    assert plan.names("folder") == [str(installed), str(state / "models")]
    assert list(tmp_path.iterdir()) == [model]
