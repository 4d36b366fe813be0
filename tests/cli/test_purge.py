"""What `undo --purge` does in the caller's own folders."""

import io
import json
import os

import pytest

from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.commands import undo as command
from gemma3n_setup.common import paths
from gemma3n_setup.module_utils.undo import UndoPlan
from tests.fastflowlm import release
from tests.random_multimodal import cache_gemma4


@pytest.fixture
def undo(home, tmp_path, monkeypatch, capsys):
    """Run undo as a user, on a machine where root has nothing to take back."""
    monkeypatch.setattr(paths, "cache", lambda: tmp_path / "cache")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(command, "plan_undo", lambda *_, **__: UndoPlan())
    monkeypatch.setattr(command, "Journal", lambda: None)
    monkeypatch.setattr(terminal, "is_interactive", lambda: True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home / "hub/hub"))
    paths.cache().mkdir()
    cache_gemma4(home)
    for tag in ("gemma3:1b", "llama3.2:1b"):
        release.put_model(home / ".config/flm", tag)

    def run(answers="", **flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(answers))
        command.undo(as_json=True, **flags)
        document = json.loads(capsys.readouterr().out)
        return [[item["kind"] for item in document[part]] for part in ("steps", "stays")]

    return run


def models_in(home):
    return sorted(path.parent.name for path in home.glob(".config/flm/models/*/model.q4nx"))


def test_without_purge_the_cache_is_listed_and_stays(undo):
    assert (undo(yes=True), paths.cache().exists()) == ([[], ["folder"]], True)


def test_yes_alone_removes_the_cache_and_no_model(undo, home):
    assert undo(purge=True, dry_run=True) == [["folder"], ["model", "model"]]
    assert paths.cache().exists()
    assert undo(purge=True, yes=True) == [["folder"], ["model", "model"]]
    assert (paths.cache().exists(), len(models_in(home))) == (False, 2)


def test_each_model_goes_only_on_its_own_yes_and_other_tools_models_are_not_offered(undo, home):
    assert undo("y\nn\ny\n", purge=True) == [["folder", "model"], ["model"]]
    assert models_in(home) == ["Llama-3.2-1B-NPU2"]
    assert any(home.glob("hub/**/*.gguf"))
    undo("y\ny\n", purge=True)
    assert not any(home.glob("hub/**/*.gguf"))
