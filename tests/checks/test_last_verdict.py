"""Which verdict `status` shows, and where it is kept."""

import json
import os
import subprocess
from pathlib import Path

import msgspec
import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal
from ansible_collections.gemma3n.setup.plugins.module_utils.undo import plan_undo
from gemma3n_setup.checks.status import last_verdict
from gemma3n_setup.checks.status.last_verdict import recall, remember
from gemma3n_setup.common import paths
from tests.busy_machine import BusyMachine
from tests.documents import validator
from tests.machines import Synthetic, ready

STORED = Path(__file__).parents[1] / "released/verdict-1.json"


@pytest.fixture
def become(tmp_path, home, monkeypatch):
    monkeypatch.setattr(paths, "STATE", tmp_path / "state")
    paths.STATE.mkdir()

    def change(uid):
        monkeypatch.setattr(os, "geteuid", lambda: uid)

    change(1000)
    return change


def test_root_writes_nothing_into_a_home_and_everyone_reads_its_verdict(become, home):
    become(0)
    remember(ready().report())
    assert not home.exists()
    assert (paths.STATE / "verdict.json").stat().st_mode & 0o777 == 0o644
    become(1000)
    assert recall().verdict == "ready"
    remember(Synthetic().report())
    assert (recall().verdict, bool(recall().root_causes)) == ("not-ready", True)


def test_root_leaves_nothing_where_setup_has_not_been_and_gives_undo_no_work(become, tmp_path):
    become(0)
    remember(ready().report())
    assert plan_undo(Journal(paths.STATE), tmp_path / "opt").steps == []
    (paths.STATE / "verdict.json").unlink()
    paths.STATE.rmdir()
    remember(ready().report())
    assert not paths.STATE.exists()


@pytest.mark.parametrize("later_uid", [0, 1000])
@pytest.mark.parametrize(
    ("first", "stands"),
    [
        (ready, "ready"),
        (lambda: ready().failed_stage("decode", "decode-wrong-result"), "not-ready"),
        (Synthetic, "configured"),
    ],
)
def test_a_quick_look_replaces_only_what_it_has_checked_again(become, later_uid, first, stands):
    remember(first().report())
    become(later_uid)
    remember(ready().quick().report())
    become(1000)
    assert recall().verdict == stands


def test_another_goal_is_not_remembered(become):
    remember(ready().report(goal="npu"))
    assert recall() is None


def test_setup_or_undo_outdates_a_verdict(become):
    remember(ready().report())
    assert recall().outdated_by() is None
    Journal(paths.STATE).save()
    assert "setup or undo" in recall().outdated_by()
    remember(ready().quick().report())
    assert (recall().verdict, recall().outdated_by()) == ("configured", None)


@pytest.mark.parametrize(
    "content",
    ["", "[" * 9999, STORED.read_text().replace('"version":1', '"version":2')],
    ids=["empty", "deep", "newer"],
)
def test_a_record_that_cannot_be_read_is_none(become, content):
    (paths.STATE / "verdict.json").write_text(content)
    assert recall() is None


def test_the_first_stored_version_opens_whole(become):
    stored = json.loads(STORED.read_text())
    validator("verdict").validate(stored)
    record = last_verdict.read(STORED)
    assert stored.items() <= msgspec.to_builtins(record).items()
    assert (
        "Linux kernel"
        in msgspec.structs.replace(
            record, journal_written_ns=None, kernel_release="0"
        ).outdated_by()
    )


def test_only_a_plain_live_doctor_is_remembered(tmp_path, home):
    machine = BusyMachine(tmp_path / "machine")
    (machine.root / "state").mkdir()

    def verdict_after(*arguments):
        subprocess.run(
            machine.command("doctor", *arguments), capture_output=True, check=False, timeout=300
        )
        return json.loads(
            subprocess.check_output(machine.command("status", "--json"), timeout=300)
        )["verdict"]

    assert verdict_after("--from", "example:strix-point-ready") is None
    assert verdict_after("--quick", "--profile", "minimal") is None
    assert verdict_after("--quick")["age_seconds"] < 600
