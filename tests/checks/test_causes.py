"""One fault on a ready machine gives exactly its one cause."""

import errno
import re
from pathlib import Path

import pytest

from gemma3n_setup.checks import rules
from gemma3n_setup.checks.snapshot import Entry, Output
from gemma3n_setup.profiles.causes import causes
from tests.chips import PHOENIX, STRIX_HALO
from tests.machines import ACCEL, LLVMPIPE, RENDER, printed, ready

MMAP_ERROR = "RuntimeError: mmap(addr=0x7f, len=67108864, prot=3) failed (err=-11): Resource"


def without(device, processor=None):
    machine = ready()
    machine.evidence.pci.remove(getattr(machine, device))
    return machine.command("cpuinfo", printed(f"model name: {processor}")) if processor else machine


def altered(device, **fields):
    machine = ready()
    for name, value in fields.items():
        setattr(getattr(machine, device), name, value)
    return machine


def no_module(release):
    return (
        ready()
        .unbound()
        .kernel(release)
        .listing("loaded-modules")
        .file("modules", "/lib/modules/7.3.4+deb13-amd64/modules.dep")
    )


def new_firmware_under_old_driver():
    machine = no_module("6.19.6").installed_kernel("6.19.6")
    path = "/lib/firmware/amdnpu/17f0_10/npu.sbin.zst"
    machine.listings["npu-firmware"] = [Entry(path, "npu.sbin.1.1.2.64.zst")]
    return machine


def unknown_revision():
    machine = ready()
    machine.npu.attributes["revision"] = "0x7f"
    return machine


def failed_stage(name, cause):
    machine = ready().smoke(**{name: "fail"})
    machine.snapshot.smoke.first_failure.cause = cause
    return machine


def node_owned_by_root():
    machine = ready().open_fails(errno.EACCES)
    machine.npu.nodes[0].group = "root"
    return machine


def low_memlock():
    return ready().memlock(8 << 20).pyxrt(error=MMAP_ERROR)


FAULTS = [
    ("no-ryzen-ai-hardware", without("npu", "AMD Ryzen 5 7540U w/ Radeon 740M Graphics")),
    ("npu-disabled-in-bios", without("npu")),
    ("npu-in-vm", without("npu", "AMD Ryzen AI 9 HX 370\nhypervisor")),
    ("npu-in-vm", ready().unbound().command("cpuinfo", printed("hypervisor"))),
    ("npu-unsupported", unknown_revision()),
    ("igpu-missing", without("igpu")),
    ("kernel-too-old", no_module("6.12.9")),
    ("kernel-too-old", no_module("6.8.0").listing("dkms-sources", "/var/lib/dkms/amdxdna")),
    ("iommu-disabled", ready().iommu_off()),
    ("iommu-disabled", ready().open_fails(errno.ENODEV)),
    ("kernel-sva-disabled", ready().open_fails(errno.EOPNOTSUPP)),
    ("npu-firmware-missing", ready().unbound().firmware()),
    ("npu-firmware-protocol-mismatch", new_firmware_under_old_driver()),
    ("npu-driver-missing", no_module("7.1.0-cloud")),
    ("npu-driver-not-loaded", ready().unbound().listing("loaded-modules")),
    ("driver-build-failed", no_module("6.12.9").listing("dkms-sources", "/var/lib/dkms/amdxdna")),
    ("npu-not-responding", ready().unbound()),
    ("npu-not-responding", ready().command(f"open {ACCEL}", Output())),
    ("npu-not-responding", ready().command("pyxrt", Output())),
    ("render-group-missing", ready().groups().open_fails(13).open_fails(13, RENDER)),
    ("device-permissions-wrong", node_owned_by_root()),
    ("container-device-permission", ready().open_fails(13).listing("container", "/.dockerenv")),
    ("memlock-too-low", low_memlock().limits()),
    ("memlock-not-inherited", low_memlock().systemd_memlock(8 << 20)),
    ("xrt-missing", ready().listing("xrt-libraries").pyxrt(module="", error="No module")),
    ("xrt-plugin-missing", ready().listing("xrt-libraries").xrt(plugin=False).pyxrt(error="?")),
    ("xrt-library-path", ready().pyxrt(error="No such library '/x/libxrt_core.so.2'")),
    ("xrt-mixed-installs", ready().xrt("/opt/xilinx/xrt/lib", "2.19.0").pyxrt(error="bad_cast")),
    ("pyxrt-not-importable", ready().pyxrt(module="", error="No module named 'pyxrt'")),
    ("driver-too-old-for-xrt", ready().pyxrt(error="GET_ARRAY IOCTL failed (err=-22)")),
    ("xrt-open-failed", ready().command("pyxrt", Output(-11))),
    ("amdgpu-not-loaded", altered("igpu", driver=None, nodes=[])),
    ("igpu-not-responding", ready().command("vulkaninfo", Output())),
    ("vulkan-driver-missing", ready().vulkan(LLVMPIPE).listing("vulkan-drivers")),
    ("vulkan-igpu-missing", ready().vulkan(LLVMPIPE)),
    ("vulkan-igpu-missing", ready().vulkan((0x1002, 0x150E, "CPU", "llvmpipe"))),
    ("mesa-too-old", ready().command("vulkaninfo", Output(1, "", "amdgpu: unknown (family_id, c"))),
    ("npu-wrong-result", failed_stage("prefill", "npu-wrong-result")),
    ("runtime-regression", failed_stage("load", "a cause from some later release")),
]  # fmt: skip
WARNINGS = [
    ("npu-firmware-too-old", ready().with_driver(firmware="1.0.0.63")),
    ("rocm-too-old", ready().rocm("gfx1150", version="5.7.1")),
    ("rocm-too-old", ready(STRIX_HALO).rocm("gfx1151", prefix="/opt/rocm-7.1.0", version="7.1.0")),
    ("gfx-target-not-built", ready().rocm("gfx1030")),
    ("rocm-sees-no-gpu", ready().command("rocminfo", Output(1, "Unable to open /dev/kfd"))),
    ("hsa-override-missing", ready(PHOENIX).rocm("gfx1100")),
    ("hsa-override-wrong", ready().variable("HSA_OVERRIDE_GFX_VERSION", "12.0.1")),
    ("hsa-override-wrong", ready().variable("HSA_OVERRIDE_GFX_VERSION", "")),
    ("hsa-override-wrong", ready(PHOENIX).variable("HSA_OVERRIDE_GFX_VERSION", "11.0.0")),
    ("runtime-missing", ready().listing("system-runtime")),
    ("npu-kernel-missing", ready().npu_kernel(error="no compiler")),
]


@pytest.mark.parametrize(("cause", "machine"), FAULTS, ids=[cause for cause, _ in FAULTS])
def test_a_fault_gives_one_root_cause_with_a_fix(cause, machine):
    report = machine.report()
    assert (report.verdict, report.root_causes) == ("not-ready", [cause])
    assert report.first_showing(cause).remedy.summary
    failed = {check.id for check in report.checks if check.status == "fail"}
    assert {check.blocked_by for check in report.checks if check.status == "blocked"} <= failed


@pytest.mark.parametrize(("cause", "machine"), WARNINGS, ids=[cause for cause, _ in WARNINGS])
def test_a_fault_that_does_not_stop_inference_is_a_warning(cause, machine):
    report = machine.report()
    assert (report.root_causes, report.warnings) == ([], [cause])


def test_every_cause_that_a_rule_names_has_a_record():
    source = "".join(path.read_text() for path in Path(rules.__file__).parent.glob("*.py"))
    named = set(re.findall(r'(?:failed|warned|fault)\(\s*"([a-z0-9-]+)"', source))
    assert len(named) > 30
    assert named <= causes().keys()


def test_every_cause_has_a_remedy_for_any_distribution():
    assert [name for name, cause in causes().items() if "any" not in cause.remedies] == []
