"""What is planned for an add-on, and for a service on the NPU."""

import pytest

from gemma3n_setup.checks.bug_report.saving import for_sharing
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.profiles.add_ons import add_ons
from gemma3n_setup.profiles.loader import profile_from
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.planner.rounds import next_round
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from tests.chips import PHOENIX
from tests.machines import DISTRIBUTIONS, IN_TREE, NOBLE, Synthetic, ready

ON_NPU = {"service": {"enable": True, "device": "npu"}}


def steps(machine, *names, **table):
    plan = machine.plan(profile_from({"add_ons": names, **table}, "test"))
    return {step.id: step for step in plan.steps}


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_each_is_planned_with_its_licence_and_what_has_been_tested(distribution):
    planned = steps(ready(distribution=distribution), "iron", "lemonade")
    assert [*planned] == ["fastflowlm", "lemonade", "iron"]
    for name, step in planned.items():
        assert add_ons()[name].licence in step.summary
        assert "stand-in" in step.summary
    assert [one.name for one in planned["fastflowlm"].downloads] == ["fastflowlm", "gemma4-it:e2b"]


def test_nothing_is_planned_once_they_are_here_even_in_a_redacted_snapshot():
    machine = ready().with_add_ons()
    shared = for_sharing(machine.diagnosis(), {"user": "user"})
    assert machine.plan().steps == make_plan([diagnose(shared, shared.profile)]).steps == []


def test_another_model_or_another_release_is_all_that_is_fetched():
    machine = ready().with_add_ons()
    step = steps(machine, "fastflowlm", fastflowlm={"model": "gemma3:4b"})["fastflowlm"]
    assert [one.name for one in step.downloads] == ["gemma3:4b"]
    step = steps(machine, "fastflowlm", downloads={"fastflowlm": {"sha256": "0" * 64}})[
        "fastflowlm"
    ]
    assert [one.name for one in step.downloads] == ["fastflowlm"]


def test_the_users_own_are_used_and_left_alone():
    machine = ready().having("fastflowlm").having("lemonade").having("iron")
    plan = machine.wanting("lemonade", "iron").plan()
    assert (plan.steps, ["left alone" in note for note in plan.notes]) == ([], [True] * 3)
    without_model = steps(machine.npu_models(), "fastflowlm")["fastflowlm"]
    assert without_model.variables["fastflowlm_install"] is False


@pytest.mark.parametrize("table", [{"add_ons": ["fastflowlm"]}, {"add_ons": ["lemonade"]}, ON_NPU])
def test_a_first_generation_npu_is_refused_with_what_to_use_instead(table):
    plan = Synthetic(PHOENIX).plan(profile_from(table, "test"))
    assert (plan.steps, "XDNA 1" in plan.refusal, "iGPU" in plan.refusal) == ([], True, True)
    assert [*steps(ready(PHOENIX), "iron")] == ["iron"]


def test_fastflowlm_brings_a_linux_kernel_that_loads_its_firmware_and_then_the_firmware():
    machine = ready(distribution=NOBLE).legacy_firmware().kernel("6.17.0-20-generic", IN_TREE)
    machine.files["modules"] = machine.files["modules"][-1:]
    assert steps(machine) == {}
    planned = steps(machine, "fastflowlm")
    assert [*planned] == ["kernel", "xdna", "npu_firmware", "fastflowlm", "boot_trial"]
    machine.firmware("npu.sbin", "npu_7.sbin").awaiting_reboot("kernel", "xdna").with_add_ons()
    assert {step.state for step in machine.plan().steps} == {"pending-reboot"}


def test_under_linux_7_it_brings_the_firmware_alone_and_tries_that_once():
    machine = ready(distribution=NOBLE).legacy_firmware().driver_options("force_cmdlist=N")
    assert steps(machine) == {}
    step = steps(machine, "fastflowlm")["npu_firmware"]
    assert (step.reason, step.reboot) == ("FastFlowLM needs current firmware", True)
    machine.driver_options("force_cmdlist=N", "/etc/modprobe.d/gemma3n-setup-npu.conf")
    assert "npu_firmware" not in steps(machine, "fastflowlm")


def test_without_a_pinned_package_lemonade_is_left_to_the_user():
    planned = steps(ready().os("fedora", "44", "Fedora Linux 44"), "lemonade")
    assert (planned["fastflowlm"].state, planned["lemonade"].state) == ("needed", "manual")


def test_what_needs_fastflowlm_runs_after_it_and_not_at_all_if_it_failed():
    diagnosis = ready().diagnosis(profile_from({"add_ons": ["lemonade"], **ON_NPU}, "test"))
    assert [*next_round([diagnosis], KernelRequest(), []).steps] == ["fastflowlm"]
    after = next_round([diagnosis], KernelRequest(), ["fastflowlm"], given_up=["fastflowlm"])
    assert (after.steps, after.problem) == ({}, None)


def test_a_service_on_the_npu_needs_no_gguf_and_has_no_network():
    planned = steps(ready().with_add_ons(), **ON_NPU)
    assert [*planned] == ["service"]
    assert "gemma3:1b from the NPU" in planned["service"].summary
    assert planned["service"].variables["service_loopback_only"]
    assert "--device=npu" in planned["service"].variables["service_arguments"]


@pytest.mark.parametrize("choice", [{"host": "0.0.0.0"}, {"api_key_file": "/key"}])
def test_fastflowlm_is_never_served_as_if_it_checked_a_key(choice):
    with pytest.raises(BadInput, match="checks no API key"):
        profile_from({"service": {"device": "npu", **choice}}, "test")


@pytest.mark.parametrize(
    "typed", [["FastFlowLM", "iron"], ["iron, fastflowlm"], ["iron"] * 2 + ["fastflowlm"]]
)
def test_names_are_taken_as_people_type_them(cli, typed):
    done = cli(
        "plan", "--from=example:strix-point-ready", "--json", *(f"--with={n}" for n in typed)
    )
    assert [step["id"] for step in done.json["steps"]] == ["fastflowlm", "iron"]


def test_a_misspelt_name_is_refused_with_the_nearest(cli):
    done = cli("plan", "--from=example:strix-point-ready", "--with=lemonad")
    assert (done.status, "Did you mean lemonade?" in done.stderr) == (2, True)
    with pytest.raises(BadInput, match="add_ons: there is no add-on 'flm'"):
        profile_from({"add_ons": ["flm"]}, "test")
