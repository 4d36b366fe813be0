import json
import os
import subprocess
import sys

import pytest

from tests.documents import validator
from tests.lab.commands import STATE
from tests.lab.login import copy_repository

pytestmark = [pytest.mark.lab, pytest.mark.slow]


def statuses(written):
    return {attempt["name"]: attempt["status"] for attempt in written["attempts"]}


def test_a_report_replays_and_becomes_a_test_and_a_row(machine, cli, tmp_path):
    before = machine.ssh(STATE).stdout
    written = machine.tool("hardware-report -o ~/report.json", prefix="sudo -E")
    assert statuses(written) == dict.fromkeys(
        ("smoke", "smoke-cpu", "bench", "second-opinions"), "pass"
    ) | dict.fromkeys(("npu-kernel", "proofs"), "not-run")
    assert machine.ssh(STATE).stdout == before
    saved = machine.ssh("cat ~/report.json").stdout
    assert [word for word in ("/home/lab", '"lab"', "ryzen") if word in saved] == []
    assert json.loads(saved)["smoke"]["stages"][0]["kernel"]["cores"] == 32
    raw = {one["moment"]: one for one in json.loads(saved)["hardware_report"]["activity"]}
    assert raw.keys() == {"at-rest", "npu-at-work", "igpu-at-work"}
    assert len(bytes.fromhex(raw["npu-at-work"]["hex"]["npu/contexts"])) == 64
    validator("snapshot").validate(json.loads(saved))
    (report := tmp_path / "report.json").write_text(saved)
    assert (
        cli("doctor", "--from", report, "--json").json["verdict"] == written["verdict"] == "ready"
    )

    copy_repository(clone := tmp_path / "clone")
    subprocess.run([clone / "scripts/run", "add_hardware_report", report], check=True, timeout=1800)
    assert "| not-run | pass | pass | ready |" in (clone / "docs/hardware.md").read_text()
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "tests/hardware_reports",
    ]
    variables = os.environ | {"PYTHONPATH": str(clone / "src")}
    done = subprocess.run(
        tests, cwd=clone, env=variables, capture_output=True, text=True, check=True, timeout=600
    )
    assert f"{len(list(clone.glob('tests/hardware_reports/*.json')))} passed" in done.stdout


def test_a_report_carries_on_past_a_wrong_npu(machine):
    machine.set_npu_fault("wrong")
    written = machine.tool("hardware-report -o ~/report.json")
    assert [statuses(written)[name] for name in ("smoke", "smoke-cpu", "bench")] == [
        "fail",
        "pass",
        "fail",
    ]
    saved = json.loads(machine.ssh("cat ~/report.json").stdout)
    assert saved["findings"]["root_causes"] == ["npu-wrong-result"]
    assert "Failed to parse" not in saved["evidence"]["commands"]["kernel-log"].get("stderr", "")
    assert [stage["status"] for stage in saved["smoke"]["stages"]] == ["fail", *["pass"] * 4]
