"""A local run does the work of the collection's modules inside Ansible's worker."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from ansible_collections.gemma3n.setup.plugins.module_utils.machine_lock import HELD

ROUTES = Path(__file__).parents[2] / "playbooks/meta/runtime.yml"


@pytest.mark.parametrize("name", yaml.safe_load(ROUTES.read_text())["plugin_routing"]["modules"])
def test_a_routed_module_does_the_same_in_either_place(name):
    module = import_module(f"ansible_collections.gemma3n.setup.plugins.modules.{name}")
    assert Path(module.__file__).read_text().endswith("    run_module(ARGUMENTS, work)\n")


def check_task(folder, task, settings):
    """Run a task in check mode, where no Python can be started for a module. Return all it says."""
    play = {"hosts": "all", "gather_facts": False, "tasks": [task]}
    (folder / "play.yml").write_text(json.dumps([play]))
    command = [sys.executable, "-m", "ansible", "playbook", "-v", "--check", "-i", "here,"]
    command += ["-c", "local", "-eansible_python_interpreter=/absent", str(folder / "play.yml")]
    settings = os.environ | {"LC_ALL": "C.UTF-8"} | settings
    return subprocess.run(
        command, input="", env=settings, capture_output=True, text=True, timeout=300, check=False
    ).stdout


def test_only_a_run_that_holds_the_lock_works_in_place(tmp_path):
    task = {"gemma3n.setup.files": {"files": [{"path": f"{tmp_path}/new", "content": "a"}]}}
    assert "changed=1 " in check_task(tmp_path, task, {HELD: "1"})
    assert not (tmp_path / "new").exists()
    assert "/absent" in check_task(tmp_path, task, {})


def test_a_module_in_place_prints_no_password(tmp_path):
    task = {"gemma3n.setup.packages": {"names": ["https://me:hunter2@mirror.invalid/ b"]}}
    said = check_task(tmp_path, task, {HELD: "1"})
    assert "https://********mirror.invalid/ b' is not a package name" in said
    assert "hunter2" not in said
