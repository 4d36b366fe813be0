import errno
import hashlib
import json

import msgspec
import pytest

from gemma3n_setup.profiles.loader import profile_from
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.planner.rounds import next_round
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from tests.chips import CHIPS, PHOENIX
from tests.machines import DEBIAN, DISTRIBUTIONS, NOBLE, RESOLUTE, ROCM, Synthetic, printed, ready

COMMON = ["xrt", "vulkan", "rocm", "hsa_override", "memlock", "access", "runtime", "npu_kernel"]
OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
each_chip = pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)


def states(plan):
    return {step.id: step.state for step in plan.steps}


def variables(plan):
    return {name: value for step in plan.steps for name, value in step.variables.items()}


def profile(**table):
    return profile_from(table, "test")


@each_chip
@pytest.mark.parametrize(
    ("distribution", "kernel", "xrt_suite", "amd_name"),
    [
        (DEBIAN, ["linux-image-amd64"], "trixie-backports", "debian13"),
        (NOBLE, ["linux-generic-hwe-24.04"], "noble", "ubuntu2404"),
        (RESOLUTE, None, None, "ubuntu2604"),
    ],
)
def test_a_fresh_machine_gets_the_right_steps(
    cli, tmp_path, chip, distribution, kernel, xrt_suite, amd_name
):
    (tmp_path / "snapshot").write_bytes(msgspec.json.encode(Synthetic(chip, distribution).snapshot))
    steps = cli("plan", "--json", "--from", tmp_path / "snapshot").json["steps"]
    given = {name: value for step in steps for name, value in step["variables"].items()}

    firmware = ["xdna", "npu_firmware"] if distribution == NOBLE else ["xdna"]
    expected = (
        ["kernel", *firmware, *COMMON, "guard", "boot_trial"] if kernel else [*COMMON, "guard"]
    )
    assert [step["id"] for step in steps] == expected
    assert {step["state"] for step in steps} == {"needed"}
    assert any(step["reboot"] for step in steps) == bool(kernel)
    assert given.get("kernel_packages") == kernel
    assert given["xrt_repository"].get("suite") == xrt_suite
    assert given["rocm_packages"][0] == f"amdrocm-blas10.0-{chip.gfx}"
    assert given["rocm_repository"]["uri"].endswith(amd_name)
    assert given["runtime_npu_architecture"] == chip.architecture
    assert "dkms" not in str(given["xrt_packages"] + given["rocm_packages"] + list(given))


@each_chip
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_a_ready_machine_needs_nothing(chip, distribution):
    plan = ready(chip, distribution).plan()
    assert (plan.steps, plan.notes, plan.refusal) == ([], [], None)


def test_the_plan_names_rocms_size_and_third_party():
    step = next(step for step in Synthetic().plan().steps if step.id == "rocm")
    assert "GB" in step.summary
    assert "third party" in step.summary


def test_minimal_leaves_out_rocm():
    assert not {"rocm", "hsa_override"} & states(Synthetic().plan("minimal")).keys()


def test_the_780m_profile_sets_its_limit_and_is_flagged_on_a_smaller_machine():
    plan = ready(PHOENIX).plan("780m-96gb")
    assert variables(plan) == {"memlock_limit": str(98 * 1024 * 1024), "memlock_users": ["user"]}
    assert plan.notes == [
        "The profile budgets 80 GB of system memory, and this machine has 31 GiB."
    ]


def test_the_running_kernel_is_kept_and_installed_headers_follow_the_new_one():
    given = variables(Synthetic().package("linux-headers-amd64").plan())
    assert given["kernel_keep_packages"] == ["linux-image-6.12.117+deb13-amd64"]
    assert given["kernel_packages"] == ["linux-image-amd64", "linux-headers-amd64"]


@pytest.mark.parametrize(
    ("package", "state"), [("installed", "pending-reboot"), ("half-configured", "needed")]
)
def test_a_reboot_is_advised_only_into_a_kernel_that_is_installed_whole(package, state):
    machine = Synthetic().installed_kernel("7.3.4").package("linux-image-7.3.4", state=package)
    assert states(machine.plan())["kernel"] == state


@pytest.mark.parametrize(
    ("distribution", "release", "dkms"),
    [(NOBLE, "6.17.0", True), (NOBLE, "6.8.0", False), (DEBIAN, "6.12.9", False)],
)
def test_dkms_is_for_a_kept_kernel_without_a_driver(distribution, release, dkms):
    machine = Synthetic(distribution=distribution).kernel(release)
    assert "xdna_dkms_packages" not in variables(machine.plan())
    kept = machine.plan(profile(kernel={"upgrade": False}))
    expected = ["amdxdna-dkms", f"linux-headers-{release}"] if dkms else None
    assert variables(kept).get("xdna_dkms_packages") == expected
    assert states(kept).get("kernel") == (None if dkms else "manual")


def test_a_working_kernel_is_not_replaced_for_old_firmware():
    machine = ready(distribution=NOBLE).with_driver(firmware="1.0.0.63").firmware("npu.sbin")
    assert "kernel" not in states(machine.plan())


def test_a_session_older_than_the_fix_waits_for_a_login():
    machine = ready().groups("render", in_session=False).open_fails(errno.EACCES).memlock(8 << 20)
    assert states(machine.plan()) == {"memlock": "pending-login", "access": "pending-login"}


def test_only_the_users_who_lack_access_are_added():
    other = ready().groups()
    other.evidence.user.name = "other"
    assert variables(make_plan([ready().diagnosis(), other.diagnosis()])) == {
        "access_users": ["other"]
    }


def test_packages_are_not_mixed_into_a_self_built_xrt():
    machine = ready().listing("xrt-libraries").xrt("/opt/xilinx/xrt/lib")
    assert states(machine.pyxrt(module="", error="No module").plan()) == {"xrt": "manual"}


def test_the_plan_warns_that_the_x_ray_package_is_replaced():
    plan = Synthetic().package("python3-xrt", "1.6.0+ds1-1").plan()
    assert "X-ray" in next(step.summary for step in plan.steps if step.id == "xrt")


def test_a_fault_that_no_role_mends_is_manual():
    assert states(ready().iommu_off().plan()) == {"iommu-disabled": "manual"}


@pytest.mark.parametrize(
    ("machine", "why"),
    [
        (Synthetic().os("opensuse", "16", "openSUSE Leap 16"), "openSUSE Leap 16"),
        (Synthetic().os("almalinux", "10", "AlmaLinux", "rhel centos fedora"), "AlmaLinux"),
        (Synthetic().os("steamos", "3", "SteamOS", "arch"), "SteamOS"),
        (
            Synthetic()
            .os("fedora", "44", "Silverblue")
            .listing("boot-loader", "/run/ostree-booted"),
            "image-based",
        ),
        (Synthetic().os("debian", "12", "Debian 12"), "Setup supports Debian 13"),
        (Synthetic().listing("container", "/.dockerenv"), "container"),
    ],
)
def test_an_unsupported_machine_is_refused(machine, why):
    plan = machine.plan()
    assert why in plan.refusal
    assert plan.steps == []


@pytest.mark.parametrize(
    ("targets", "choice", "value"),
    [
        (["gfx1103", "gfx1100"], {}, None),
        (["gfx1103", "gfx1100"], {"version": "11.0.0"}, None),
        (["gfx1103"], {"version": "11.0.0", "force": True}, "11.0.0"),
        (["gfx1100"], {}, "11.0.0"),
        (["gfx1100", "gfx1102"], {}, "11.0.2"),
        (["gfx1100", "gfx1102"], {"version": "11.0.0"}, "11.0.0"),
        (["gfx1102"], {"version": "11.0.0"}, None),
        (["gfx1030"], {}, None),
    ],
)
def test_the_override_follows_the_installed_kernels(targets, choice, value):
    plan = ready(PHOENIX).rocm(*targets).plan(profile(hsa_override=choice))
    assert variables(plan).get("hsa_override_value") == value


def test_with_a_second_gpu_the_override_is_per_node_or_not_at_all():
    machine = ready(PHOENIX).rocm("gfx1100").second_gpu()
    plan = machine.plan()
    assert plan.steps == []
    assert "would break the other AMD GPU" in plan.notes[0]

    machine.command("per-gpu-override", printed(f"{ROCM}/lib/libhsa-runtime64.so.1"))
    assert variables(machine.plan())["hsa_override_variable"] == f"{OVERRIDE}_1"


def test_the_override_is_taken_back_once_native_kernels_arrive():
    machine = ready(PHOENIX).managed_override(f"{OVERRIDE}=11.0.0").variable(OVERRIDE, "11.0.0")
    assert variables(machine.plan())["hsa_override_value"] == ""


def test_rounds_defer_the_override_and_never_repeat_a_step():
    fresh = [Synthetic().diagnosis()]
    first = next_round(fresh, KernelRequest(), [])
    assert "hsa_override" not in first.roles
    assert first.problem is None
    second = next_round(fresh, KernelRequest(), first.applied)
    third = next_round(fresh, KernelRequest(), second.applied)
    assert third.roles == []
    assert third.problem.startswith("kernel is still needed after it ran")


def test_rocm_has_a_round_of_its_own_after_the_rest_and_may_be_given_up():
    fresh = [Synthetic().diagnosis()]
    first = next_round(fresh, KernelRequest(), [])
    assert ("rocm" in first.steps, first.optional_step) == (False, "")
    assert "amdrocm" not in str(first.variables["preflight_package_sets"])
    second = next_round(fresh, KernelRequest(), first.applied)
    assert (list(second.steps), second.optional_step) == (["rocm"], "rocm")

    lacking = [ready().rocm().command("packages", printed("")).diagnosis()]
    assert next_round(lacking, KernelRequest(), ["rocm"]).problem
    given_up = next_round(lacking, KernelRequest(), ["rocm"], given_up=["rocm"])
    assert (given_up.plan.steps, given_up.problem) == ([], None)
    assert "rocm" in next_round(fresh, KernelRequest(), [], is_only_round=True).steps


def test_steps_begun_by_a_release_with_fewer_profile_keys_are_repeated():
    as_released = '{"name":"minimal","rocm":{"install":false}}'
    step = {"id": "xrt", "role": "xrt", "summary": "Install XRT", "reason": "it is missing"}
    fingerprint = hashlib.sha256(as_released.encode()).hexdigest()
    begun = json.dumps({"version": 1, "profile": fingerprint, "steps": [step]})
    machine = ready().file("unfinished-steps", "unfinished.json", begun)
    machine.file("applied-profile", "profile.json", f'{{"version":1,"profile":{as_released}}}')
    same = profile(name="minimal", rocm={"install": False})
    assert list(states(machine.plan(same))) == ["repair", "xrt"]
    assert list(states(machine.plan("default"))) == ["repair"]


def test_the_stored_profile_holds_no_password():
    chosen = profile(proxy="http://me:hunter2@proxy", pip_index="https://me:hunter2@index")
    assert (
        "hunter2" not in next_round([ready().diagnosis(chosen)], KernelRequest(), []).profile_record
    )
