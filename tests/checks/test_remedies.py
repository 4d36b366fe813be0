"""The remedy fits the place where the fault is."""

import pytest

from gemma3n_setup.checks import live
from gemma3n_setup.common import users
from gemma3n_setup.profiles.loader import load_profile
from tests.chips import PHOENIX
from tests.faults import OVERRIDE, low_memlock
from tests.machines import ready


def in_docker(machine):
    machine.evidence.user.uid = 0
    return machine.listing("container", "/.dockerenv")


def only_root_cause(machine):
    (check,) = machine.report().to_mend("fail")
    return check


def test_a_container_is_told_its_own_flag_for_memlock_even_as_root():
    check = only_root_cause(in_docker(low_memlock(ready()).limits()))
    assert (check.cause, check.remedy.by_setup) == ("memlock-too-low", False)
    assert "--ulimit memlock=-1:-1" in check.remedy.summary


def test_a_containers_empty_folders_are_not_blamed_for_the_hosts_driver():
    machine = in_docker(ready().unbound()).listing("npu-firmware")
    machine.evidence.files["modules"] = []
    check = only_root_cause(machine)
    assert (check.cause, check.remedy.commands) == ("npu-driver-not-loaded", [])


@pytest.mark.parametrize(
    ("file", "is_grubs"), [("/etc/default/grub", True), ("/etc/kernel/cmdline", False)]
)
def test_grub_is_regenerated_only_where_it_holds_the_option(file, is_grubs):
    machine = ready().iommu_off().boot_options("amd_iommu=off")
    machine.evidence.files["boot-settings"] = []
    check = only_root_cause(machine.file("boot-settings", file, "amd_iommu=off"))
    assert ("sudo update-grub" in check.remedy.commands) is is_grubs
    assert check.evidence[0].startswith(file)


def test_an_old_ubuntu_is_not_sent_to_another_releases_kernel():
    machine = ready().os("ubuntu", "22.04", "Ubuntu", "debian").unbound().loaded("amdxdna", False)
    machine.evidence.files["modules"] = []
    check = only_root_cause(machine.kernel("6.8.0-90-generic"))
    assert (check.cause, check.remedy.commands) == ("kernel-too-old", [])


@pytest.mark.parametrize("role", ["tuning", "xdna"])
def test_a_pending_reboot_does_not_hide_a_blacklist(role):
    machine = ready().unbound().loaded("amdxdna", False).awaiting_reboot(role)
    machine.file("module-settings", "/etc/modprobe.d/npu.conf", "blacklist amdxdna")
    assert "sudo modprobe amdxdna" in only_root_cause(machine).remedy.commands


def test_a_service_with_the_systems_fault_gets_its_own_remedy():
    machine = ready(PHOENIX).listing("rocblas-kernels").rocm("gfx1102").ollama("0.9.0")
    shown = machine.bundled_kernels("ollama-kernels", "gfx1102").report().to_mend("warn")
    assert [(check.id, check.cause) for check in shown] == [
        ("hsa-override", "hsa-override-missing"),
        ("ollama", "hsa-override-missing"),
    ]


def test_ollama_that_is_told_to_leave_the_igpu_is_said_to():
    assert ready().ollama("0.31.0", "OLLAMA_IGPU_ENABLE=0").report().warnings == [
        "ollama-igpu-opt-in"
    ]


def test_a_known_igpu_under_a_new_pci_id_is_found_through_kfd():
    machine = ready()
    (gpu,) = (one for one in machine.evidence.pci if one.attributes["vendor"] == "0x1002")
    gpu.attributes["device"] = "0x19ff"
    assert machine.report().hardware.igpu.gfx == "gfx1150"


def test_rocblas_is_not_tried_in_a_session_that_lacks_its_override(monkeypatch):
    machine = ready(PHOENIX).listing("rocblas-kernels").rocm("gfx1102")
    machine.file("override-settings", "/home/user/.bashrc", f"{OVERRIDE}=11.0.2")
    monkeypatch.setattr(live, "gather_as", lambda *_: {})
    arguments = (machine.snapshot, load_profile("default"), users.subject())
    assert live.add_second_opinions(*arguments) == ["npu"]
    machine.variable(OVERRIDE, "11.0.2")
    assert live.add_second_opinions(*arguments) == ["npu", "rocm"]
