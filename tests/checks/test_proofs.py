"""Which proofs the doctor runs, and what it makes of them."""

import re

import pytest

from gemma3n_setup.checks import proving
from gemma3n_setup.checks.bug_report.saving import as_file, for_sharing
from gemma3n_setup.checks.goals import GEMMA3N
from gemma3n_setup.common.errors import Failure
from tests.machines import ready


def check(report, name):
    return next(one for one in report.checks if one.id == name)


def test_the_profiles_add_ons_and_service_are_proven_or_else_the_goal_alone():
    machine = ready().with_add_ons()
    assert proving.due(machine.diagnosis()) == ["fastflowlm", "lemonade", "iron"]
    assert proving.due(machine.diagnosis(goal="iron")) == ["iron"]
    assert proving.due(machine.diagnosis(goal="igpu")) == []
    assert proving.due(machine.diagnosis("default")) == []
    assert proving.due(machine.diagnosis("default"), also=["iron"]) == ["iron"]
    assert proving.due(ready().serving().diagnosis()) == ["service"]


def test_nothing_is_run_on_an_npu_that_has_failed_or_without_its_parts():
    hung = ready().with_add_ons().failed_stage("prefill", "npu-not-responding")
    assert proving.due(hung.diagnosis()) == []
    assert proving.due(ready().with_add_ons().npu_models().diagnosis()) == ["iron"]
    own = ready().having("fastflowlm").having("lemonade").having("iron")
    assert [proving.due(own.diagnosis(goal=goal)) for goal in ("lemonade", "iron")] == [[], []]


def test_a_proof_that_cannot_be_started_is_unknown_and_no_fault():
    def refuse(_):
        raise Failure("Only root can run it as ada")

    snapshot = (machine := ready().with_add_ons()).snapshot
    proving.add_proofs(snapshot, snapshot.profile, GEMMA3N, refuse)
    report = machine.report()
    assert (report.verdict, report.warnings, check(report, "iron").status) == (
        "ready",
        [],
        "unknown",
    )


def test_flm_validate_is_not_enough_and_a_proof_needs_no_smoke():
    machine = ready().having("fastflowlm")
    assert machine.quick().report(goal="fastflowlm").verdict == "ready"
    machine.smoke().snapshot.proofs.clear()
    assert machine.report(goal="fastflowlm").verdict == "configured"


@pytest.mark.parametrize("grade", ["likely", "unknown"])
def test_counters_that_cannot_be_seen_are_no_fault_and_no_proof(grade):
    machine = ready().with_add_ons().proof("fastflowlm", ran_there=grade)
    assert machine.report().warnings == []
    assert machine.quick().report(goal="fastflowlm").verdict == "configured"
    assert ready().serving().proof("service", ran_there=grade).report().warnings == []


def test_a_failed_proof_is_a_root_cause_only_where_the_add_on_was_asked_for():
    machine = ready().with_add_ons().proof("fastflowlm", "fail", "not-used")
    assert machine.report().root_causes == ["npu-not-used"]
    unasked = machine.report("default")
    assert (unasked.root_causes, unasked.warnings) == ([], ["npu-not-used"])


def test_a_proofs_text_is_redacted():
    machine = ready().with_add_ons().proof("iron", "fail", None, "/home/maria/npu-iron is gone")
    assert b"maria" not in as_file(for_sharing(machine.diagnosis(), {"maria": "user"}))


@pytest.mark.parametrize(("chip", "advice"), [("strix-point", "fastflowlm"), ("phoenix", "iron")])
def test_ready_ends_with_an_add_on_that_this_chip_can_run(cli, chip, advice):
    said = cli("doctor", "--from", f"example:{chip}-ready").stdout
    assert re.findall(r"setup --with (\w+)", said) == [advice]
