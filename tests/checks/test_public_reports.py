"""Machines modelled on public failure reports, each with the lines that its programs printed.

The causes are model-labelled from those reports. A case without lines printed no symptom.
"""

import errno

import pytest

from gemma3n_setup.checks.explain.ranking import explain_text
from gemma3n_setup.checks.snapshot import Output
from tests import faults
from tests.chips import KRACKAN, PHOENIX, STRIX_HALO, STRIX_POINT
from tests.faults import DKMS, OVERRIDE, altered, attribute, in_vm, low_memlock
from tests.machines import LLVMPIPE, NOBLE, RESOLUTE, ready

XDNA = "amdxdna 0000:c5:00.1: [drm] *ERROR*"
BAD_PROTOCOL = f"{XDNA} aie2_check_protocol: Incompatible firmware protocol major 7 minor 2"
NOT_ALIVE = f"{XDNA} aie2_hw_start: firmware is not alive"
MMAP = "mmap(len=67108864, prot=3, flags=8209) failed (err=-11): Resource temporarily unavailable"
CASES = []


def case(cause, *lines):
    """The machine's kernel log gets the lines that came from a kernel."""

    def register(build):
        machine = build()
        machine.logged(*(line for line in lines if line.startswith(("amdxdna", "amdgpu"))))
        CASES.append(pytest.param(cause, machine, "\n".join(lines), id=build.__name__))

    return register


def self_built(machine, version="2.21.0"):
    return machine.listing("xrt-libraries").xrt("/opt/xilinx/xrt/lib", version)


@case("iommu-disabled", f"{XDNA} aie2_init: Running without IOMMU not supported")
def gaming_module_switched_the_iommu_off():
    return ready().os("nixos", "25.11", "NixOS").iommu_off()


@case("kernel-sva-disabled", f"{XDNA} amdxdna_drm_open: SVA bind device failed, ret -95")
def stable_kernel_with_half_the_sva_fix():
    return ready().os("gentoo", "2", "Gentoo").kernel("6.18.5").open_fails(errno.EOPNOTSUPP)


@case("npu-firmware-protocol-mismatch", BAD_PROTOCOL, NOT_ALIVE, f"{XDNA} smu cmd 4 failed, 0xff")
def firmware_update_under_6_19():
    return faults.new_firmware_under_old_driver(ready())


@case("npu-firmware-protocol-mismatch", BAD_PROTOCOL, NOT_ALIVE)
def new_firmware_as_a_plain_file():
    machine = ready(STRIX_HALO).os("cachyos", "", "CachyOS", "arch").without_module("6.19.6-2")
    return machine.installed_kernel("6.19.6-2").loaded("amdxdna").firmware("npu.sbin.zst")


@case(
    "npu-firmware-too-old",
    "[ERROR]  NPU firmware version on /dev/accel/accel0 is incompatible. Please update NPU firmware!",
    "[Linux]  NPU FW Version: 1.0.0.63",
)
def proxmox_6_19_loads_the_old_firmware():
    return ready().with_driver("1.0.0.63").kernel("6.19.5-2-pve").flm(all_fw_ok=False)


@case("npu-firmware-missing", "line 38: cd: /lib/firmware/amdipu/*/: No such file or directory")
def package_built_without_its_firmware():
    # The report's 6.7 was AMD's own branch, with the driver's prerequisites patched in.
    machine = self_built(ready(PHOENIX), "2.17.0").without_module("6.7.0")
    return machine.installed_kernel("6.7.0", DKMS).firmware()


@case(
    "npu-firmware-missing",
    "amdxdna 0000:c5:00.1: Direct firmware load for amdnpu/1502_00/npu.sbin failed with error -2",
    "amdxdna 0000:c5:00.1: amdxdna_probe: Hardware init failed, ret -2",
)
def out_of_tree_driver_without_firmware():
    machine = ready(PHOENIX).without_module("6.10.0-061000rc2-generic").loaded("amdxdna")
    return machine.installed_kernel("6.10.0-061000rc2-generic", DKMS).firmware()


@case("memlock-too-low", f"Error: {MMAP}")
def speech_server_under_the_default_limit():
    return low_memlock(ready()).limits().flm(memlock_ok=False)


@case("memlock-not-inherited", f"[xrt-smi] ERROR: {MMAP}", "LimitMEMLOCK=8388608")
def desktop_terminal_misses_limits_d():
    return low_memlock(ready(distribution=RESOLUTE)).systemd_memlock(8 << 20)


@case("render-group-missing", "[ERROR] No NPU device found")
def user_outside_render():
    return ready(STRIX_HALO, NOBLE).groups().open_fails(errno.EACCES).flm(amd_device_found=False)


@case(
    "container-device-permission",
    "Cannot install flm:npu on this system: Requires AMD XDNA 2 AMD NPU",
)
def unprivileged_user_in_a_container():
    machine = ready().groups().open_fails(errno.EACCES).listing("container", "/run/.containerenv")
    return altered(machine.npu.nodes[0], machine, group="992")


@case(
    "secure-boot-key-rejected",
    "modprobe: ERROR: could not insert 'amdxdna': Key was rejected by service",
)
def dkms_key_never_enrolled():
    return faults.unsigned_dkms_driver(ready(distribution=NOBLE))


@case(
    "npu-disabled-in-bios", "  BIOS version         : 1.09", "Devices present", "  0 devices found"
)
def mini_pc_ships_with_the_ipu_off():
    machine = ready(PHOENIX).kernel("6.7.0-rc8+").processor("AMD Ryzen 9 7940HS w/ Radeon 780M")
    return machine.without(machine.npu)


@case(
    "npu-in-vm",
    "amdxdna 0000:00:1b.0: aie2_init: Enable PASID failed, ret -19",
    "amdgpu 0000:00:10.0: amdgpu: Unable to locate a BIOS ROM",
    "amdgpu 0000:00:10.0: amdgpu: Fatal error during GPU init",
)
def both_devices_passed_to_a_guest():
    machine = in_vm(ready(PHOENIX, NOBLE).without_module("6.8.0-38-generic")).loaded("amdxdna")
    machine.installed_kernel("6.8.0-38-generic", DKMS)
    return altered(machine.igpu, machine, driver=None, nodes=[])


@case("kernel-too-old")
def nas_on_6_12():
    return ready().os("unraid", "7", "Unraid").without_module("6.12.24-Unraid")


@case(
    "driver-too-old-for-xrt", "DRM_IOCTL_AMDXDNA_GET_ARRAY IOCTL failed (err=-22): Invalid argument"
)
def new_xrt_on_the_6_17_driver():
    machine = self_built(ready(PHOENIX), "2.25.0").kernel("6.17.0-6-generic")
    return machine.pyxrt(error="DRM_IOCTL_AMDXDNA_GET_ARRAY IOCTL failed (err=-22)").quick()


@case(
    "driver-build-failed",
    "amdxdna_mailbox.c:489:44: error: implicit declaration of function 'from_timer'",
)
def timer_api_moved_in_6_16():
    return faults.with_dkms_sources(ready(PHOENIX).without_module("6.16.0-rc4"))


@case(
    "npu-driver-bug",
    "amdxdna 0000:c2:00.1: amdxdna_gem_create_cma_object: Heap BO is not supported on CMA platform",
)
def driver_takes_the_cma_path():
    machine = (
        self_built(ready()).os("rocky", "10", "Rocky Linux", "rhel fedora").kernel("6.12.0", DKMS)
    )
    return machine.pyxrt(error="DRM_IOCTL_AMDXDNA_CREATE_BO IOCTL failed (err=-22)").quick()


@case("xrt-plugin-missing", "Error:  No such device with index '0'", "  0 devices found")
def xrt_built_without_the_plugin():
    machine = ready().os("fedora", "44", "Fedora").listing("xrt-libraries")
    return machine.xrt("/opt/xilinx/xrt/lib64", plugin=False).pyxrt(error="No such device").quick()


@case("xrt-library-path", "[WARNING] ERROR: No such library '/scratch/flm/lib/libxrt_core.so.2'")
def portable_bundle_loses_its_xrt():
    said = "ERROR: No such library '/scratch/flm/lib/libxrt_core.so.2'"
    return ready().command("flm-validate", Output(1, said))


@case("xrt-mixed-installs", "xrt-smi: undefined symbol: _ZN8xrt_core3smi14get_smi_configB5cxx11Ev")
def built_xrt_beside_a_packaged_one():
    machine = ready().xrt("/opt/xilinx/xrt/lib", "2.19.0").quick()
    return machine.pyxrt(module="", error="ImportError: undefined symbol: _ZN8xrt_core")


@case("pyxrt-not-importable", "no NPU runtime device is available to run the pre-built artifacts")
def virtual_environment_hides_pyxrt():
    return faults.iron_without_pyxrt(ready(KRACKAN, RESOLUTE))


@case(
    "xdna1-unsupported-by-runtime",
    "Failed to load model: DRM_IOCTL_AMDXDNA_CREATE_HWCTX IOCTL failed (err=-22)",
)
def fastflowlm_on_hawk_point():
    return ready(PHOENIX).processor("AMD Ryzen 7 8840U").flm(enough_cols=False)


@case(
    "npu-firmware-wedged",
    f"{XDNA} aie2_send_mgmt_msg_wait: command opcode 0x2 failed, status 0x2000003",
    f"{XDNA} aie2_hwctx_init: Alloc hw resource failed, ret -22",
)
def contexts_refused_after_a_good_run():
    said = "RuntimeError: DRM_IOCTL_AMDXDNA_CREATE_HWCTX IOCTL failed (err=-22)"
    return ready(STRIX_HALO).failed_stage("prefill", "npu-launch-failed", said)


@case("gpu-firmware-bad")
def november_firmware_on_arch():
    machine = ready().os("arch", "", "Arch Linux").rocm("gfx1150")
    return attribute(machine.igpu, machine, "fw_version/mes_fw_version", "0x00000083")


@case(
    "amdgpu-dkms-on-apu",
    "Memory access fault by GPU node-1",
    "Reason: Page not present or supervisor privilege.",
)
def amdgpu_install_on_a_halo():
    return faults.crashing_product(faults.dkms_amdgpu(ready(STRIX_HALO, NOBLE)))


@case(
    "gpu-kernel-regression",
    "amdgpu 0000:c4:00.0: WALKER_ERROR: 0x1",
    "amdgpu 0000:c4:00.0: MAPPING_ERROR: 0x1",
)
def rocm_in_docker_faults_on_6_17():
    machine = ready(distribution=NOBLE).kernel("6.17.0-20-generic").rocm()
    machine.files["rocm-versions"] = []
    return machine


@case("rocm-too-old")
def rocm_7_0_on_a_halo():
    return ready(STRIX_HALO).rocm("gfx1151", prefix="/opt/rocm-7.0.2", version="7.0.2")


@case("hsa-override-missing", "No compatible code objects found for: gfx1152")
def krackan_without_its_own_kernels():
    return ready(KRACKAN).rocm("gfx1150", "gfx1151")


@case("hsa-override-missing")
def override_in_the_shell_but_not_the_service():
    machine = ready(PHOENIX).rocm("gfx1100").variable(OVERRIDE, "11.0.0").ollama("0.5.7")
    return machine.bundled_kernels("ollama-kernels", "gfx1100", "gfx1102")


@case("hsa-override-wrong", f"export {OVERRIDE}=12.0.1")
def override_left_over_from_an_external_gpu():
    machine = ready(STRIX_HALO).second_gpu().variable(OVERRIDE, "12.0.1")
    return machine.file("override-settings", "/home/user/.bashrc", f"export {OVERRIDE}=12.0.1")


@case("gfx-target-not-built", "RuntimeError: HIP error: invalid device function")
def pytorch_wheels_skip_gfx1103():
    return ready(PHOENIX).bundled_kernels("pytorch-kernels", "gfx1100", "gfx1101", "gfx1102")


@case("gtt-too-small", "amdgpu: unknown parameter 'gtt_size' ignored")
def misspelt_gtt_option():
    return faults.dkms_amdgpu(ready(STRIX_HALO, NOBLE)).boot_options("amdgpu.gtt_size=122880")


@case("bios-carveout-too-large")
def three_quarters_carved_out():
    machine = ready(STRIX_HALO)
    return attribute(machine.igpu, machine, "mem_info_vram_total", 96 << 30)


@case(
    "amdgpu-not-loaded",
    "ggml_cuda_init: failed to initialize ROCm: no ROCm-capable device is detected",
)
def nomodeset_left_from_installing():
    machine = ready(STRIX_HALO).boot_options("nomodeset").quick()
    return altered(machine.igpu, machine, driver=None, nodes=[])


@case("ollama-igpu-opt-in", "dropping integrated GPU; to enable, set OLLAMA_IGPU_ENABLE=1")
def ollama_after_an_upgrade():
    return ready(PHOENIX).ollama("0.30.4")


@case("discrete-gpu-picked", "using device Vulkan0 (AMD Radeon RX 7700S (RADV NAVI33))")
def laptop_with_a_graphics_module():
    return faults.discrete_gpu_first(ready().second_gpu())


@case("mesa-too-old", "amdgpu: unknown (family_id, chip_external_rev): (150, 193)")
def old_base_image_on_a_halo():
    machine = ready(STRIX_HALO).listing("container", "/.dockerenv").vulkan(LLVMPIPE).quick()
    machine.commands["vulkaninfo"].stderr = "amdgpu: unknown (family_id, chip_external_rev)"
    return machine


@case("runtime-regression", "Available devices:")
def server_image_with_a_broken_backend():
    return faults.llama_without_devices(ready(PHOENIX))


@case(
    None,
    "  amdxdna Version      : 2.25.0_20260607",
    "  NPU Firmware Version : 1.1.2.64",
    "|[0000:66:00.1]  |NPU Strix  |aie2p  |6x8  |",
    "[Linux]  NPU: /dev/accel/accel0 with 8 columns",
    "[Linux]  Memlock Limit: infinity",
)
def healthy_self_built_stack_on_fedora():
    machine = self_built(ready(), "2.25.0").os("fedora", "44", "Fedora").flm()
    return machine.kernel("7.0.11-200.fc44.x86_64", DKMS)


@case(
    None,
    "  Version              : 2.21.75",
    "Device(s) Present",
    "|[0000:66:00.1]  |RyzenAI-npu4  |",
)
def healthy_packages_on_ubuntu_26_04():
    no_archive = "Error(s) : No archive found, skipping test\nTest Status : [FAILED]"
    return ready(STRIX_POINT, RESOLUTE).command("xrt-validate", Output(1, no_archive))


@case(None, "iommu.passthrough=0 ttm.pages_limit=25165824", "Total VRAM: 98304 MiB")
def healthy_halo_on_nixos():
    machine = ready(STRIX_HALO).os("nixos", "26.05", "NixOS").listing("xrt-libraries").flm()
    machine.boot_options("iommu.passthrough=0 ttm.pages_limit=25165824 ttm.page_pool_size=25165824")
    machine.file("meminfo", "/proc/meminfo", f"MemTotal: {124 << 20} kB")
    attribute(machine.igpu, machine, "mem_info_vram_total", 4 << 30)
    return attribute(machine.igpu, machine, "mem_info_gtt_total", 96 << 30)


@pytest.mark.parametrize(("cause", "machine", "printed_lines"), CASES)
def test_the_doctor_and_explain_name_the_cause(cause, machine, printed_lines):
    report = machine.report()
    ranked = [candidate.cause for candidate in explain_text(printed_lines).candidates]
    if cause is None:
        assert (report.root_causes, report.warnings, ranked) == ([], [], [])
    else:
        assert cause in report.root_causes + report.warnings
        assert set(report.root_causes) <= {cause}
        assert cause in ranked[:3] or not printed_lines
