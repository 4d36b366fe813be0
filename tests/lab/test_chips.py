"""The ready machine's disk, moved to the other chips."""

import pytest

from tests.chips import PHOENIX, STRIX_HALO
from tests.lab.profiles import lab_profile

pytestmark = pytest.mark.lab
AGENT = "rocminfo | grep -om1 'gfx[0-9]*'; echo ${HSA_OVERRIDE_GFX_VERSION-unset}"


@pytest.mark.slow
def test_phoenix_gets_the_override_only_while_it_lacks_kernels(machine):
    machine.chip = PHOENIX
    machine.reboot()
    profile = lab_profile(machine, rocm="rocm-gfx1100")
    ending = machine.tool(f"setup --yes --profile {profile} --npu-kernel /lab/parts/kernels/npu1")
    npu = ending["doctor"]["hardware"]["npu"]
    assert (npu["rows"], npu["columns"], npu["compute_tiles"]) == (4, 5, 20)
    assert (ending["doctor"]["verdict"], ending["doctor"]["warnings"]) == ("ready", [])
    assert machine.ssh(AGENT).stdout.split() == ["gfx1100", "11.0.0"]

    machine.ssh("sudo dpkg -i /lab/parts/repositories/rocm/pool/*gfx1103*.deb")
    assert machine.tool("setup --yes")["doctor"]["warnings"] == []
    assert machine.ssh(AGENT).stdout.split() == ["gfx1103", "unset"]


def test_strix_halo_with_the_iommu_off(machine):
    machine.chip, machine.cmdline = STRIX_HALO, "ro amd_iommu=off"
    machine.reboot()
    report = machine.tool("doctor", status=1)
    assert report["root_causes"] == ["iommu-disabled"]
    igpu = report["hardware"]["igpu"]
    assert (igpu["gfx"], igpu["compute_units"]) == ("gfx1151", 40)


def test_another_chips_kernel_is_refused_before_sudo(machine):
    for command in ("setup --yes", "doctor", "smoke"):
        kernel = "--npu-kernel /lab/parts/kernels/npu1"
        done = machine.ssh(f"./gemma3n-setup {command} {kernel}", check=False)
        assert (done.returncode, "built for npu1" in done.stderr) == (2, True)
