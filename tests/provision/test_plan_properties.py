"""What holds for every plan, over limits, skips, interrupted runs and machines."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemma3n_setup.checks.rules.graph import APPLICATIONS
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.profiles.loader import profile_from
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.planner.report import report_on, steps_that_mend
from gemma3n_setup.provision.planner.rounds import next_round
from gemma3n_setup.provision.steps.catalogue import STEP_KINDS
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from tests.chips import CHIPS
from tests.faults import FAULTS
from tests.machines import DISTRIBUTIONS, Synthetic, printed, ready

NEW = "7.3.4+deb13-amd64"
OBSTACLES = {
    "snap": lambda m: m.listing("boot-loader", "/snap/pc-kernel/current"),
    "sealed disk": lambda m: m.command("disk-keys", printed("tpm2-hash-pcrs:   7+11")),
    "no way back": lambda m: m.listing("boot-loader"),
    "container": lambda m: m.listing("container", "/run/systemd/container"),
}
CIRCUMSTANCES = OBSTACLES | {
    "as it is": lambda m: m,
    "newer kernel": lambda m: m.installed_kernel(NEW),
    "failed trial": lambda m: m.on_trial(NEW),
    "awaiting a reboot": lambda m: m.awaiting_reboot("kernel", "xdna"),
    "fedora": lambda m: m.os("fedora", "43", "Fedora Linux 43"),
}
PROFILES = [
    {},
    {"rocm": {"install": False}},
    {"kernel": {"upgrade": False}},
    {"service": {"enable": True}},
    {"add_ons": ["lemonade", "iron"]},
    {"service": {"enable": True, "device": "npu"}},
]
# Written out, so that a wrong companion in a step's record is caught.
MAY_BRING = {
    "kernel": {"xdna", "npu_firmware", "module_key", "boot_trial"},
    "xdna": {"npu_firmware", "module_key"},
    "npu_firmware": {"xdna", "module_key"},
    "rocm": {"hsa_override"},
    "model": {"service", "runtime", "fastflowlm"},
    "service": {"model", "runtime", "fastflowlm"},
    "lemonade": {"fastflowlm"},
    "iron": {"xrt"},
}
steps = st.lists(st.sampled_from(list(STEP_KINDS)), max_size=3, unique=True)
limits = st.none() | steps


@st.composite
def diagnoses(draw):
    """Draw a fresh or a broken machine, in some circumstance, perhaps after an interrupted run."""
    chip, system = draw(st.sampled_from(CHIPS)), draw(st.sampled_from(list(DISTRIBUTIONS)))
    faults = [one for one in FAULTS if one.applies_to(chip)]
    machine = Synthetic(chip, system)
    if fault := draw(st.none() | st.sampled_from(faults)):
        fault.inject(machine := ready(chip, system))
    CIRCUMSTANCES[draw(st.sampled_from(list(CIRCUMSTANCES)))](machine)
    profile = machine.snapshot.profile or profile_from(draw(st.sampled_from(PROFILES)), "")
    if draw(st.booleans()):
        fresh = Synthetic(chip, system).diagnosis(profile)
        begun = next_round([fresh], KernelRequest(), [], draw(limits)).begun_record
        machine.file("unfinished-steps", "/var/lib/gemma3n-setup/unfinished.json", begun)
    return machine.diagnosis(profile)


def to_run(plan):
    return [step.id for step in plan.having("needed") if step.id != "repair"]


@settings(max_examples=400)
@given(diagnoses(), limits, steps)
def test_a_limit_is_kept_and_a_kernel_never_goes_without_its_trial(diagnosis, only, skip):
    planned = to_run(make_plan([diagnosis], only=only, skip=skip))
    asked = {*(STEP_KINDS if only is None else only)} - {*skip}
    allowed = asked.union(*(MAY_BRING.get(name, ()) for name in asked)) - {*skip}
    assert {*planned} <= allowed | ({"boot_trial"} if "kernel" in asked else set())
    if "kernel" in planned:
        assert planned[-1] == "boot_trial"


@settings(max_examples=400)
@given(diagnoses())
def test_by_setup_is_true_exactly_when_the_plan_has_a_step_for_the_cause(diagnosis):
    planned = to_run(make_plan([diagnosis]))
    fixing = to_run(make_plan([diagnosis], only=steps_that_mend(diagnosis)))
    for check in report_on(diagnosis).checks:
        if not check.remedy:
            continue
        finding, step = diagnosis.findings[check.id], causes()[check.cause].step
        if step == "kernel" and "xdna" in planned and brings_dkms(diagnosis):
            step = "xdna"
        outcome = finding.outcome
        # Setup edits neither an application nor the owner's file, and does nothing twice.
        is_applications = finding.check in APPLICATIONS and step != check.id
        is_setups = not (is_applications or outcome.is_elsewhere or outcome.waits_for)
        assert check.remedy.by_setup == (is_setups and step in planned), check.cause
        assert not check.remedy.by_setup or step in fixing


def brings_dkms(diagnosis):
    return any("DKMS driver" in step.summary for step in make_plan([diagnosis]).having("needed"))


def interrupted():
    begun = next_round([Synthetic().diagnosis()], KernelRequest(), []).begun_record
    return Synthetic().file("unfinished-steps", "/var/lib/gemma3n-setup/unfinished.json", begun)


def test_a_limited_run_leaves_the_other_interrupted_steps_owed():
    limited = next_round([interrupted().diagnosis()], KernelRequest(), [], ["access"])
    assert list(limited.steps) == ["repair", "access"]
    later = ready().file("unfinished-steps", "/unfinished.json", limited.owed_record).plan()
    assert [step.id for step in later.steps] == ["xdna", "xrt", "vulkan", "memlock", "guard"]


def test_skipping_the_trial_does_not_skip_it_for_a_new_kernel():
    planned = to_run(make_plan([Synthetic().diagnosis()], skip=["boot_trial"]))
    assert {"kernel", "boot_trial"} <= {*planned}


def test_a_run_for_the_model_brings_the_services_runtime():
    diagnosis = Synthetic().diagnosis(profile_from({"service": {"enable": True}}, ""))
    assert to_run(make_plan([diagnosis], only=["model"])) == ["runtime", "model", "service"]


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_the_doctor_never_advises_a_kernel_that_the_plan_refuses(obstacle):
    machine = OBSTACLES[obstacle](interrupted())
    plan, report = machine.plan(), machine.report()
    assert {"kernel", "boot_trial"} & {*to_run(plan)} == set()
    remedy = report.first_showing(report.root_causes[0]).remedy
    assert (remedy.by_setup, remedy.commands) == (False, [])
    assert remedy.summary.rstrip(".") in [step.summary for step in plan.having("manual")]


def test_a_container_is_planned_no_reboot():
    plan = OBSTACLES["container"](Synthetic()).plan("large-model")
    assert to_run(plan)
    assert [step.id for step in plan.having("needed") if step.reboot] == []
