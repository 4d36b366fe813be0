"""Every fault that the doctor knows, as a change to a ready synthetic machine."""

import errno
from collections.abc import Callable
from dataclasses import dataclass

from gemma3n_setup.checks.facts.serving import FALLEN_BACK
from gemma3n_setup.checks.snapshot import Entry, Output
from gemma3n_setup.profiles.knowledge import runtime_lock
from gemma3n_setup.profiles.profile import Profile, Tuning
from tests.machines import ACCEL, LLVMPIPE, RENDER, printed

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
DKMS = "updates/dkms/amdxdna.ko.zst"
MMAP_ERROR = "RuntimeError: mmap(addr=0x7f, len=67108864, prot=3) failed (err=-11): Resource"
OWN_PYXRT = "/opt/xilinx/xrt/python/pyxrt.cpython-313-x86_64-linux-gnu.so"
NO_GPU_FIRMWARE = "amdgpu: Direct firmware load for amdgpu/gc_11_5_0_pfp.bin failed with error -2"
OLD_SERVER = "/opt/gemma3n-setup/runtime/llama.cpp-1-old/bin/llama-server"
NO_SPACE = "llama-server stopped: No space left on device"
RING_TIMEOUT = "amdgpu 0000:c4:00.0: ring comp_1.1.0 timeout, signaled seq=7, emitted seq=9"

# The parts of a machine that a fault alters or hides. Faults with none in common are independent.
INFERENCE = {"smoke", "runtime", "npu-kernel"}
NPU_APPLICATIONS = {"flm", "vitis", "iron", "npu-log", "validate"}
PYXRT = {"pyxrt", *INFERENCE, *NPU_APPLICATIONS}
NPU = {"driver", "lemonade", "memlock", "xrt", *PYXRT}
COMPUTE = {"rocm", "override", "gpu-driver", "mes", "gpu-kernel", "gpu-log"}
VULKAN = {"vulkan", "llama-cpp"}
IGPU = {"memory", "ollama", "lemonade", "pytorch", *VULKAN, *COMPUTE}
SERVING = {"memory", "runtime"}  # it brings a profile, as tuning does
EVERYTHING = NPU | IGPU | {"apt", "packages"}


@dataclass(frozen=True)
class Fault:
    cause: str
    stops_inference: bool
    parts: frozenset[str]
    inject: Callable
    chips: tuple[str, ...]

    def applies_to(self, chip):
        return not self.chips or chip.name in self.chips


FAULTS = []


def fault(cause, parts, inject, *chips):
    # A failure on the iGPU's side hides the inference, but leaves the rest of the NPU's side.
    hides = INFERENCE | {"npu-log", "validate"}

    def before_the_smoke(machine):
        return inject(machine.quick())

    FAULTS.append(Fault(cause, True, frozenset({*parts, *hides}), before_the_smoke, chips))


def warning(cause, parts, inject, *chips):
    FAULTS.append(Fault(cause, False, frozenset(parts), inject, chips))


def altered(thing, machine, **fields):
    for name, value in fields.items():
        setattr(thing, name, value)
    return machine


def attribute(device, machine, name, value):
    device.attributes[name] = str(value)
    return machine


def in_vm(machine):
    machine.commands["cpuinfo"].stdout += "\nhypervisor"
    return machine


def new_firmware_under_old_driver(machine, release="6.19.6"):
    machine.without_module(release).installed_kernel(release).loaded("amdxdna")
    path = f"/lib/firmware/amdnpu/{machine.chip.firmware_folder}/npu.sbin.zst"
    machine.listings["npu-firmware"] = [Entry(path, f"npu.sbin.{machine.chip.firmware}.zst")]
    return machine


def with_dkms_sources(machine):
    return machine.listing("dkms-sources", "/var/lib/dkms/amdxdna")


def unsigned_dkms_driver(machine):
    machine.without_module("6.17.0-1023-oem").installed_kernel("6.17.0-1023-oem", DKMS)
    machine.command("module-key", printed("/var/lib/shim-signed/mok/MOK.der is not enrolled"))
    return machine.command("secure-boot", printed("   1"))


def dkms_amdgpu(machine):
    path = f"/lib/modules/{machine.evidence.kernel_release}/modules.dep"
    lines = [line for r in machine.files["modules"] if r.path == path for line in r.lines.values()]
    return machine.file("modules", path, *lines, "updates/dkms/amdgpu.ko.zst").loaded("amdttm")


def low_memlock(machine):
    return machine.memlock(8 << 20).pyxrt(error=MMAP_ERROR).quick()


def discrete_gpu_first(machine):
    igpu = (0x1002, machine.chip.igpu_device, "INTEGRATED_GPU", machine.chip.igpu_name)
    return machine.vulkan((0x1002, 0x7480, "DISCRETE_GPU", "AMD Radeon RX 7700S"), igpu)


def llama_without_devices(machine):
    machine.command("llama-devices", printed("Available devices:"))
    return machine.listing("llama-backends", "/app/libggml-vulkan.so")


def iron_without_pyxrt(machine):
    machine.listing("iron", "/home/user/ironenv/lib/python3.12/site-packages/mlir_aie")
    return machine.command("environment-pyxrt", Output(1, "", "No module named 'pyxrt'"))


def crashing_product(machine, said="Memory access fault by GPU node-1"):
    return machine.command("rocblas-product", Output(-6, "", said))


def wants_turbo(machine):
    machine.snapshot.profile = Profile(tuning=Tuning(npu_power="turbo"))
    return machine


def borrowable(machine):
    return {"gfx1103": "gfx1102", "gfx1150": "gfx1151", "gfx1151": "gfx1100"}[machine.chip.gfx]


STRIX = ("strix-point", "strix-halo")

fault("no-ryzen-ai-hardware", EVERYTHING, lambda m: m.without(m.npu).processor("AMD Ryzen 5 7540U"))
fault("npu-in-vm", EVERYTHING, lambda m: in_vm(m.without(m.npu)))
fault("npu-disabled-in-bios", NPU, lambda m: m.without(m.npu))
fault("npu-in-vm", EVERYTHING, lambda m: in_vm(m.unbound()))
fault("npu-unsupported", NPU, lambda m: attribute(m.npu, m, "revision", "0x7f"))
fault("kernel-too-old", NPU, lambda m: m.without_module("6.12.9"))
fault("kernel-too-old", NPU, lambda m: with_dkms_sources(m.without_module("6.8.0")))
fault("kernel-boot-failed", NPU, lambda m: m.without_module("6.12.9").on_trial("7.3.4"))
fault("iommu-disabled", NPU | {"memory"}, lambda m: m.iommu_off())
fault("iommu-disabled", PYXRT, lambda m: m.open_fails(errno.ENODEV))
fault("kernel-sva-disabled", PYXRT, lambda m: m.open_fails(errno.EOPNOTSUPP))
fault("npu-firmware-missing", NPU, lambda m: m.unbound().firmware())
fault("npu-firmware-protocol-mismatch", NPU, new_firmware_under_old_driver, *STRIX)
fault("npu-firmware-legacy", NPU, lambda m: m.legacy_firmware())
fault("npu-driver-missing", NPU, lambda m: m.without_module("7.1.0-cloud"))
fault("npu-driver-not-loaded", NPU, lambda m: m.unbound().loaded("amdxdna", False))
fault("secure-boot-key-rejected", NPU, unsigned_dkms_driver)
fault("driver-build-failed", NPU, lambda m: with_dkms_sources(m.without_module("6.12.9")))
fault("npu-not-responding", NPU, lambda m: m.unbound())
fault("npu-not-responding", PYXRT, lambda m: m.command(f"open {ACCEL}", Output()))
fault("npu-not-responding", PYXRT, lambda m: m.command("pyxrt", Output()))
fault("npu-driver-bug", PYXRT, lambda m: m.pyxrt(error="CREATE_BO IOCTL failed (err=-22)"))
fault("render-group-missing", PYXRT, lambda m: m.groups().open_fails(13))
fault("render-group-missing", VULKAN | COMPUTE, lambda m: m.groups().open_fails(13, RENDER))
fault(
    "device-permissions-wrong",
    PYXRT,
    lambda m: altered(m.npu.nodes[0], m.open_fails(13), group="root"),
)
fault(
    "container-device-permission",
    EVERYTHING,
    lambda m: m.groups().open_fails(13).listing("container", "/.dockerenv"),
)
fault("memlock-too-low", PYXRT, lambda m: low_memlock(m).limits())
fault("memlock-not-inherited", PYXRT, lambda m: low_memlock(m).systemd_memlock(8 << 20))
fault(
    "xrt-missing", PYXRT, lambda m: m.listing("xrt-libraries").pyxrt(module="", error="No module")
)
fault(
    "xrt-plugin-missing",
    PYXRT,
    lambda m: m.listing("xrt-libraries").xrt(plugin=False).pyxrt(error="?"),
)
fault("xrt-library-path", PYXRT, lambda m: m.pyxrt(error="No such library '/x/libxrt_core.so.2'"))
fault(
    "xrt-mixed-installs",
    PYXRT,
    lambda m: m.xrt("/opt/xilinx/xrt/lib", "2.19.0").pyxrt(error="bad_cast"),
)
fault("pyxrt-not-importable", PYXRT, lambda m: m.pyxrt(module="", error="No module named 'pyxrt'"))
fault("driver-too-old-for-xrt", PYXRT, lambda m: m.pyxrt(error="GET_ARRAY IOCTL failed (err=-22)"))
fault("xrt-open-failed", PYXRT, lambda m: m.command("pyxrt", Output(-11)))
fault(
    "xrt-not-on-path",
    PYXRT,
    lambda m: m.pyxrt(module="", error="No module").listing("pyxrt-modules", OWN_PYXRT),
)
fault("xrt-open-failed", PYXRT, lambda m: m.command("pyxrt", Output(-11, "[XRT] ERROR: failed")))
fault("selinux-denies-device", NPU | IGPU, lambda m: m.open_fails(13))
fault(
    "container-selinux",
    EVERYTHING,
    lambda m: m.open_fails(13).file("selinux-type", "/proc/1/attr/current", "container_t"),
)
fault("running-in-wsl", EVERYTHING, lambda m: m.kernel("6.6.87.2-microsoft-standard-WSL2"))
fault(
    "npu-firmware-wrong-file",
    NPU,
    lambda m: m.unbound().logged("amdxdna: *ERROR* Invalid mbox magic 0x30ec000"),
)
fault("igpu-passed-through", IGPU, lambda m: altered(m.igpu, m, driver="vfio-pci", nodes=[]))
fault(
    "gpu-firmware-missing",
    IGPU,
    lambda m: altered(m.igpu, m.logged(NO_GPU_FIRMWARE), driver=None, nodes=[]),
)
fault("vulkan-driver-faulty", VULKAN, lambda m: m.command("vulkaninfo", Output(-11)))
fault("model-file-damaged", (), lambda m: m.failed_stage("decode", "model-file-damaged"))
fault("disk-full", (), lambda m: m.failed_stage("load", "runtime-not-on-igpu", NO_SPACE))
fault("igpu-missing", IGPU, lambda m: m.without(m.igpu))
fault(
    "amdgpu-not-loaded",
    IGPU,
    lambda m: altered(m.igpu, m.boot_options("nomodeset"), driver=None, nodes=[]),
)
fault("igpu-not-responding", VULKAN, lambda m: m.command("vulkaninfo", Output()))
fault("vulkan-driver-missing", VULKAN, lambda m: m.vulkan(LLVMPIPE).listing("vulkan-drivers"))
fault("vulkan-igpu-missing", VULKAN, lambda m: m.vulkan(LLVMPIPE))
fault(
    "vulkan-igpu-missing",
    VULKAN,
    lambda m: m.vulkan((0x1002, m.chip.igpu_device, "CPU", "llvmpipe")),
)
fault(
    "mesa-too-old",
    VULKAN,
    lambda m: m.command("vulkaninfo", Output(1, "", "amdgpu: unknown (family_id, c")),
)
fault("npu-launch-failed", (), lambda m: m.failed_stage("prefill", "npu-launch-failed"))
fault("runtime-slow-start", (), lambda m: m.failed_stage("load", "runtime-slow-start"))
fault("npu-wrong-result", (), lambda m: m.failed_stage("prefill", "npu-wrong-result"))
fault("runtime-not-on-igpu", (), lambda m: m.failed_stage("load", "runtime-not-on-igpu"))
fault("runtime-cache-ignored", (), lambda m: m.failed_stage("handoff", "runtime-cache-ignored"))
fault("smoke-not-on-device", (), lambda m: m.failed_stage("decode", "smoke-not-on-device"))
fault("decode-wrong-result", (), lambda m: m.failed_stage("decode", "decode-wrong-result"))
fault("model-answers-wrongly", (), lambda m: m.failed_stage("decode", "model-answers-wrongly"))
fault("runtime-regression", (), lambda m: m.failed_stage("load", "a cause from some later release"))

warning(
    "npu-firmware-too-old",
    NPU,
    lambda m: m.with_driver(m.chip.old_firmware).driver_options("force_cmdlist=N"),
    *STRIX,
)
warning(
    "npu-firmware-wedged",
    {"smoke", "npu-log"},
    lambda m: m.quick().logged("amdxdna: status 0x2000003"),
)
warning(
    "xrt-validate-failed",
    {"validate"},
    lambda m: m.command("xrt-validate", Output(1, "Test Status : [FAILED]")),
)
DAMAGED = f"/opt/gemma3n-setup/runtime/{runtime_lock().folder_name}/lib/libllama.so"
fault("runtime-damaged", (), lambda m: m.damaged("system-runtime", DAMAGED))
warning("runtime-outdated", INFERENCE, lambda m: m.listing("system-runtime", OLD_SERVER).quick())
warning("runtime-missing", INFERENCE, lambda m: m.listing("system-runtime").quick())
warning(
    "npu-kernel-missing",
    INFERENCE,
    lambda m: m.npu_kernel(error="no compiler").smoke(prefill="not-run"),
)
warning(
    "npu-kernel-faulty",
    {*INFERENCE, "validate"},
    lambda m: m.failed_stage("prefill", "npu-wrong-result").command(
        "xrt-validate", printed("Test Status : [PASSED]")
    ),
)
warning("rocm-too-old", COMPUTE, lambda m: m.rocm(m.chip.gfx, version="5.7.1"))
warning(
    "rocm-too-old",
    COMPUTE,
    lambda m: m.rocm("gfx1151", prefix="/opt/rocm-7.1.0", version="7.1.0"),
    "strix-halo",
)
warning("gfx-target-not-built", COMPUTE, lambda m: m.rocm("gfx1030"))
warning(
    "rocm-sees-no-gpu",
    COMPUTE,
    lambda m: m.command("rocminfo", Output(1, "ROCk module is NOT loaded")),
)
warning("rocblas-failed", COMPUTE, lambda m: m.product(error=1))
warning("hsa-override-missing", COMPUTE, lambda m: m.rocm(borrowable(m)))
warning("hsa-override-wrong", COMPUTE, lambda m: m.variable(OVERRIDE, "12.0.1"))
warning(
    "hsa-override-wrong",
    COMPUTE,
    lambda m: m.variable(OVERRIDE, "").command("rocminfo", Output(1, "HSA_STATUS_ERROR")),
)
warning("hsa-override-wrong", COMPUTE, lambda m: crashing_product(m.variable(OVERRIDE, "11.0.0")))
warning("amdgpu-dkms-on-apu", COMPUTE | {"driver"}, lambda m: crashing_product(dkms_amdgpu(m)))
warning(
    "gpu-firmware-bad",
    COMPUTE,
    lambda m: attribute(m.igpu, crashing_product(m), "fw_version/mes_fw_version", "0x83"),
    *STRIX,
)
warning("gpu-kernel-regression", COMPUTE, crashing_product)
warning("gtt-too-small", {"memory"}, lambda m: m.boot_options("amdttm.pages_limit=7000000"))
warning(
    "bios-carveout-too-large",
    {"memory"},
    lambda m: attribute(m.igpu, m, "mem_info_vram_total", 96 << 30),
)
warning("discrete-gpu-picked", VULKAN, discrete_gpu_first)
warning("runtime-regression", {"llama-cpp"}, llama_without_devices)
warning("xdna1-unsupported-by-runtime", {"flm"}, lambda m: m.flm(enough_cols=False), "phoenix")
warning("xdna1-unsupported-by-runtime", {"vitis"}, lambda m: m.vitis(), "phoenix")
warning("runtime-regression", {"flm"}, lambda m: m.command("flm-validate", Output(-11)), *STRIX)
warning(
    "xrt-library-path",
    {"flm"},
    lambda m: m.command("flm-validate", Output(1, "", "No such library 'libxrt_core.so.2'")),
    *STRIX,
)
warning("vitis-config-invalid", {"vitis"}, lambda m: m.vitis("Expecting value: line 1"), *STRIX)
warning(
    "runtime-library-missing",
    {"vitis"},
    lambda m: m.vitis().command("vitis-libraries", printed("libboost.so => not found")),
    *STRIX,
)
warning("pyxrt-not-importable", {"iron"}, iron_without_pyxrt)
warning(
    "gfx-target-not-built",
    {"pytorch"},
    lambda m: m.bundled_kernels("pytorch-kernels", borrowable(m)),
)
warning("apt-source-conflict", {"apt"}, lambda m: m.apt_conflict("one.gpg", "other.gpg"))
warning(
    "apt-source-outdated", {"apt"}, lambda m: m.own_apt_source("gemma3n-setup-amd-rocm.sources")
)
warning("tuning-not-applied", {"pyxrt", "driver", "memory"}, wants_turbo)
warning("model-missing", SERVING, lambda m: m.serving().listing("model-links"))
warning("service-not-running", SERVING, lambda m: m.serving(state="failed"))
warning("service-on-cpu", SERVING, lambda m: m.serving(status=f"serving. {FALLEN_BACK}"))
warning("service-left-device", SERVING, lambda m: m.serving().proof("service", "fail", "not-used"))
warning("ollama-igpu-opt-in", {"ollama"}, lambda m: m.ollama("0.30.2"))
warning("render-group-missing", {"ollama"}, lambda m: m.ollama("0.12.0", groups=""))
warning(
    "hsa-override-missing",
    {"ollama"},
    lambda m: m.ollama("0.12.0").bundled_kernels("ollama-kernels", borrowable(m)),
)
warning(
    "hsa-override-wrong",
    {"ollama"},
    lambda m: m.ollama("0.12.0", f"{OVERRIDE}=10.3.0").bundled_kernels(
        "ollama-kernels", m.chip.gfx
    ),
)
warning(
    "memlock-not-inherited",
    {"lemonade"},
    lambda m: m.service("lemond.service", "LimitMEMLOCKSoft=8388608"),
    *STRIX,
)
warning("gpu-job-timeout", {"gpu-log", "memory", "npu-log"}, lambda m: m.logged(RING_TIMEOUT))
warning(
    "gpu-hidden-by-variable",
    COMPUTE | {"llama-cpp"},
    lambda m: m.variable("HIP_VISIBLE_DEVICES", "-1"),
)
warning(
    "boot-option-not-applied",
    {"memory"},
    lambda m: m.file("boot-settings", "/etc/default/grub", "ttm.pages_limit=7000000"),
)
warning(
    "packages-half-configured",
    {"packages", "gpu-driver"},
    lambda m: m.package("vim", state="half-configured"),
)
warning("service-hides-device", {"ollama"}, lambda m: m.ollama("0.12.0", "PrivateDevices=yes"))
warning("app-service-down", {"ollama"}, lambda m: m.ollama("0.12.0", "ActiveState=failed"))
warning(
    "port-in-use",
    {"ollama"},
    lambda m: m.ollama("0.12.0", "ActiveState=failed").service_log(
        "ollama.service", "Error: listen tcp 127.0.0.1:11434: bind: address already in use"
    ),
)
warning(
    "app-config-wrong",
    {"lemonade"},
    lambda m: m.service("lemond.service", "ActiveState=failed").service_log(
        "lemond.service", "[Error] Unable to resolve writable runtime directory"
    ),
)
