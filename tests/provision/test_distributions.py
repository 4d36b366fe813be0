import pytest

from tests.chips import STRIX_POINT
from tests.machines import NOBLE, RESOLUTE, Synthetic, printed, ready
from tests.provision.test_planner import states, variables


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
    machine = ready().os("fedora", "44", "Fedora")
    library = "/usr/lib64/rocblas/library"
    machine.listing(
        "rocblas-kernels", *(f"{library}/x_{STRIX_POINT.gfx}.{kind}" for kind in ("dat", "hsaco"))
    )
    machine.files["rocm-versions"] = []
    report = machine.command("rpm-packages", printed("rocblas installed 7.1.1")).report()
    assert (report.verdict, report.warnings, machine.plan().steps) == ("ready", [], [])
    assert "ROCm 7.1.1" in next(check.summary for check in report.checks if check.id == "rocm")
