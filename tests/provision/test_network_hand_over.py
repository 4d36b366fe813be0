"""A controller's network settings on a host, which is a temporary folder here."""

import json
import subprocess

import pytest

from gemma3n_setup.common import paths
from gemma3n_setup.provision.ansible import actions, pushing

PROXY = {"proxy": "http://me:hunter2@127.0.0.1:9"}


@pytest.fixture
def hand_over(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "NETWORK", tmp_path / "run/network.json")

    def execute(command, given):
        assert "hunter2" not in command
        done = subprocess.run(command, shell=True, input=given, capture_output=True, check=False)
        return {"rc": done.returncode, "stdout": done.stdout.decode(), "stderr": ""}

    def run(profile, check_mode=False):
        actions.push_tool(actions.Host(execute, check_mode), {"profile": profile, "install": False})
        return json.loads(paths.NETWORK.read_text()) if paths.NETWORK.exists() else None

    return run


def test_only_root_can_read_the_proxys_password(hand_over):
    assert hand_over(PROXY)["https_proxy"] == PROXY["proxy"]
    assert paths.NETWORK.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("profile", ["default", None])
def test_the_proxy_of_an_interrupted_run_is_not_used_by_the_next(hand_over, monkeypatch, profile):
    hand_over(PROXY)
    monkeypatch.setattr(pushing, "THIS_RUN", "the-next-run")
    assert hand_over(profile, check_mode=True) is not None
    assert hand_over(profile) is None


def test_a_task_without_a_profile_keeps_the_proxy_of_its_own_run(hand_over):
    assert hand_over(PROXY) == hand_over(None)
