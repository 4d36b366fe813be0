import re

import pytest

from tests.chips import STRIX_POINT
from tests.faults import FAULTS
from tests.machines import NOBLE, RESOLUTE, Synthetic, printed, ready
from tests.provision.test_planner import profile, states, variables


def derivative(machine, identifier, like, *fields):
    return machine.file(
        "os-release",
        "/etc/os-release",
        f"ID={identifier}",
        f'ID_LIKE="{like}"',
        "VERSION_ID=22",
        *fields,
    )


@pytest.mark.parametrize(
    ("identifier", "like", "codename", "base"),
    [
        ("linuxmint", "ubuntu debian", "UBUNTU_CODENAME=noble", NOBLE),
        ("linuxmint", "debian", "DEBIAN_CODENAME=trixie", "debian-13"),
    ],
)
def test_a_derivative_gets_its_bases_plan_and_remedies(identifier, like, codename, base):
    machine, original = (
        derivative(Synthetic(distribution=base), identifier, like, codename),
        Synthetic(distribution=base),
    )
    assert machine.plan() == original.plan()
    assert machine.report().checks == original.report().checks


def test_a_derivative_of_an_unsupported_release_is_refused():
    assert (
        derivative(Synthetic(), "linuxmint", "ubuntu debian", "UBUNTU_CODENAME=jammy")
        .plan()
        .refusal
    )


def test_pop_os_keeps_its_own_kernel():
    machine = derivative(
        Synthetic(distribution=NOBLE), "pop", "ubuntu debian", "UBUNTU_CODENAME=noble"
    )
    assert (states(machine.plan())["kernel"], states(machine.plan())["xrt"]) == ("manual", "needed")
    assert not machine.report().first_showing("kernel-too-old").remedy.by_setup


@pytest.mark.parametrize(
    ("identifier", "like", "xrt"),
    [("fedora", "", "manual"), ("arch", "", "needed"), ("cachyos", "arch", "needed")],
)
def test_fedora_and_arch_get_packages_and_settings_but_no_kernel(identifier, like, xrt):
    plan = derivative(Synthetic(distribution=RESOLUTE), identifier, like).plan()
    assert states(plan)["xrt"] == xrt
    assert {"vulkan", "rocm", "memlock", "access", "runtime"} <= states(plan).keys()
    assert ("npu_kernel" in states(plan)) == (xrt == "needed")
    assert [
        value for name, value in variables(plan).items() if "repository" in name and value
    ] == []

    old = derivative(Synthetic(), identifier, like).plan()
    assert (states(old)["kernel"], "boot_trial" in states(old)) == ("manual", False)


def test_fedoras_own_rocm_is_recognised_with_its_version():
    machine = ready().os("fedora", "44", "Fedora").guarded("dnf")
    library = "/usr/lib64/rocblas/library"
    machine.listing(
        "rocblas-kernels", *(f"{library}/x_{STRIX_POINT.gfx}.{kind}" for kind in ("dat", "hsaco"))
    )
    machine.files["rocm-versions"] = []
    report = machine.command("rpm-packages", printed("rocblas installed 7.1.1")).report()
    assert (report.verdict, report.warnings, machine.plan().steps) == ("ready", [], [])
    assert "ROCm 7.1.1" in next(check.summary for check in report.checks if check.id == "rocm")


def commands_for(machine, cause):
    return machine.report().first_showing(cause).remedy.commands


def test_nobara_gets_fedoras_plan_though_it_also_names_rhel():
    nobara = derivative(Synthetic(distribution=RESOLUTE), "nobara", "rhel centos fedora")
    assert nobara.plan() == derivative(Synthetic(distribution=RESOLUTE), "fedora", "").plan()


def as_image(machine):
    return machine.listing("boot-loader", "/run/ostree-booted")


BAZZITE_LIKE = "rhel centos fedora bluefin aurora nobara ultramarine"
UNLIKE_THEIR_BASES = {
    "mageia": lambda m: derivative(m, "mageia", "mandriva fedora"),
    "chimeraos": lambda m: derivative(m, "chimeraos", "arch"),
    "steamos": lambda m: derivative(m, "steamos", "arch"),
    "silverblue": lambda m: as_image(derivative(m, "fedora", "")),
    "bazzite": lambda m: as_image(derivative(m, "bazzite", BAZZITE_LIKE)),
    "endless": lambda m: as_image(derivative(m, "endless", "ubuntu debian")),
}


@pytest.mark.parametrize("name", UNLIKE_THEIR_BASES)
def test_a_system_that_only_resembles_its_base_is_refused_and_spared_its_commands(name):
    becomes = UNLIKE_THEIR_BASES[name]
    assert "Setup supports" in becomes(Synthetic()).plan().refusal
    faults = (fault for fault in FAULTS if fault.applies_to(STRIX_POINT))
    checks = (check for f in faults for check in becomes(f.inject(ready())).report().checks)
    commands = {command for check in checks if check.remedy for command in check.remedy.commands}
    assert [c for c in commands if re.search(r"sudo (apt|dnf|grubby|pacman|dracut)", c)] == []
    assert any("rpm-ostree" in c for c in commands) == (name in ("silverblue", "bazzite"))


def test_an_image_of_fedora_drops_a_kernel_option_with_rpm_ostree():
    (command,) = commands_for(UNLIKE_THEIR_BASES["bazzite"](ready().iommu_off()), "iommu-disabled")
    assert command.startswith("sudo rpm-ostree kargs --delete-if-present=amd_iommu=off")


@pytest.mark.parametrize(
    ("release", "is_built"),
    [("6.11.0", False), ("6.16.3", False), ("6.17.0", True), ("7.2.9", True), ("7.3.0", False)],
)
def test_dkms_is_chosen_only_for_a_kernel_that_it_builds_for(release, is_built):
    plan = Synthetic(distribution=NOBLE).kernel(release).plan(profile(kernel={"upgrade": False}))
    assert ("xdna_dkms_packages" in variables(plan)) == is_built
    assert states(plan).get("kernel") == (None if is_built else "manual")


@pytest.mark.parametrize(
    ("identifier", "number", "package"),
    [
        ("ubuntu", "24.04", "linux-firmware-amd-misc"),
        ("ubuntu", "26.04", "linux-firmware-amd-misc"),
        ("fedora", "44", "amd-gpu-firmware"),
        ("arch", "", "linux-firmware-amd"),
    ],
)
def test_the_plan_and_the_remedy_name_the_package_that_holds_the_firmware(
    identifier, number, package
):
    machine = ready().os(identifier, number, identifier).unbound().firmware()
    assert variables(machine.plan())["xdna_packages"][0] == package
    assert commands_for(machine, "npu-firmware-missing")[0].split()[-1] == package


def test_rocm_core_alone_is_no_rocm_and_the_plan_completes_it():
    machine = ready().os("arch", "", "Arch Linux").rocm(prefix="/opt/rocm", version="7.2.4")
    assert machine.report().warnings == []
    assert variables(machine.plan())["rocm_packages"] == ["rocblas", "rocminfo"]


def without_amds_package(machine):
    return machine.command("packages", printed(""))


@pytest.mark.parametrize(
    ("machine", "chosen", "is_mended"),
    [
        (without_amds_package(ready().rocm("gfx1030")), "default", True),
        (without_amds_package(ready().rocm("gfx1030")), "minimal", False),
        (ready().rocm("gfx1030"), "default", False),
        (without_amds_package(ready().rocm("gfx1030", prefix="/opt/rocm-6.4")), "default", False),
        (ready().os("arch", "", "Arch").rocm("gfx1030", prefix="/opt/rocm"), "default", False),
    ],
)
def test_the_doctor_offers_to_mend_rocm_only_where_the_plan_does(machine, chosen, is_mended):
    offered = machine.report(chosen).first_showing("gfx-target-not-built").remedy.by_setup
    assert (offered, "rocm" in states(machine.plan(chosen))) == (is_mended, is_mended)


def test_the_remains_of_an_old_rocm_keep_amds_new_one_out():
    plan = without_amds_package(ready().rocm(prefix="/opt/rocm-6.4", version="6.4.0")).plan()
    assert (plan.steps, "removed first" in plan.notes[0]) == ([], True)


@pytest.mark.parametrize("driver", ["580", "595-open", "580-server-open"])
def test_nvidias_ready_built_modules_follow_the_new_kernel(driver):
    machine = Synthetic(distribution=NOBLE)
    for suffix in (f"{driver}-6.8.0-90-generic", f"{driver}-generic", "535-6.8.0-31-generic"):
        machine.package(f"linux-modules-nvidia-{suffix}")
    wanted = f"linux-modules-nvidia-{driver}-generic-hwe-24.04"
    assert variables(machine.plan())["kernel_packages"] == ["linux-generic-hwe-24.04", wanted]
    assert commands_for(machine, "kernel-too-old")[-1] == f"sudo apt install {wanted}"

    problem = "it lacks the module nvidia, which this machine uses"
    machine.on_trial("7.0.0-34-generic", "unfit", [problem])
    assert commands_for(machine, "kernel-boot-failed")[0] == f"sudo apt install {wanted}"
