"""What is a fault only to someone with a certain goal, as a change to a machine that has it."""

from collections.abc import Callable
from dataclasses import dataclass

from gemma3n_setup.checks.snapshot import Output
from tests.faults import OVERRIDE, borrowable
from tests.machines import NOT_INSTALLED, printed


@dataclass(frozen=True)
class GoalFault:
    goal: str
    cause: str
    inject: Callable


def without_kfd(machine):
    return machine.groups().command("open /dev/kfd", printed({"open_errno": 13}))


def cuda_wheel(machine):
    machine.listing("pytorch-kernels")
    return machine.file("pytorch-build", "/env/torch/version.py", "hip: Optional[str] = None")


def without_ollama(machine):
    machine.command("service ollama.service", printed("LoadState=not-found"))
    return machine.command("ollama-version", NOT_INSTALLED)


def without_lemonade(machine):
    machine.command("service lemond.service", printed("LoadState=not-found"))
    return machine.command("lemonade-version", NOT_INSTALLED).wanting("lemonade")


def flm_on_xrt_without_plugin(machine):
    machine.xrt("/opt/xilinx/xrt/lib", plugin=False)
    loaded = "libxrt_coreutil.so.2 => /opt/xilinx/xrt/lib/libxrt_coreutil.so.2"
    return machine.command("flm-libraries", printed(loaded))


def llama_for_a_newer_system(machine):
    said = "llama-server: /lib/libc.so.6: version `GLIBC_2.43' not found (required by llama-server)"
    return machine.command("llama-devices", Output(1, "", said))


GOAL_FAULTS = [
    GoalFault("npu", "memlock-too-low", lambda m: m.memlock(8 << 20).limits()),
    GoalFault("npu", "npu-wrong-result", lambda m: m.failed_stage("prefill", "npu-wrong-result")),
    GoalFault("igpu", "decode-wrong-result", lambda m: m.failed_stage("decode", "decode-wrong-result")),
    GoalFault("rocm", "rocm-missing", lambda m: m.rocm()),
    GoalFault("rocm", "rocm-path-wrong", lambda m: m.variable("ROCM_PATH", "/home/user/rocm")),
    GoalFault("rocm", "render-group-missing", without_kfd),
    GoalFault("rocm", "hsa-override-missing", lambda m: m.rocm(borrowable(m))),
    GoalFault("ollama", "application-missing", without_ollama),
    GoalFault("ollama", "ollama-igpu-opt-in", lambda m: m.ollama("0.30.2")),
    GoalFault("ollama", "app-service-down", lambda m: m.ollama("0.12.0", "ActiveState=inactive")),
    GoalFault("ollama", "gpu-hidden-by-variable", lambda m: m.ollama("0.12.0", "HIP_VISIBLE_DEVICES=-1")),
    GoalFault("lemonade", "render-group-missing", lambda m: m.service("lemond.service", groups="")),
    GoalFault("lemonade", "service-hides-device", lambda m: m.service("lemond.service", "DevicePolicy=closed")),
    GoalFault("lemonade", "iommu-disabled", lambda m: m.flm().iommu_off()),
    GoalFault("fastflowlm", "xrt-plugin-missing", flm_on_xrt_without_plugin),
    GoalFault("fastflowlm", "npu-firmware-too-old", lambda m: m.with_driver(m.chip.old_firmware).driver_options("force_cmdlist=N")),
    GoalFault("fastflowlm", "npu-not-used", lambda m: m.proof("fastflowlm", "fail", "not-used")),
    GoalFault("fastflowlm", "fastflowlm-missing", lambda m: m.wanting("fastflowlm").npu_models()),
    GoalFault("lemonade", "add-on-failed", lambda m: m.proof("lemonade", "fail", None)),
    GoalFault("lemonade", "lemonade-missing", without_lemonade),
    GoalFault("iron", "iron-missing", lambda m: m.wanting("iron").listing("iron")),
    GoalFault("llama-cpp", "runtime-cpu-only", lambda m: m.command("llama-devices", printed("Available devices:"))),
    GoalFault("llama-cpp", "system-libraries-too-old", llama_for_a_newer_system),
    GoalFault("pytorch", "python-wheel-not-for-rocm", cuda_wheel),
    GoalFault("pytorch", "hsa-override-wrong", lambda m: m.variable(OVERRIDE, "10.3.0")),
    GoalFault("pytorch", "render-group-missing", without_kfd),
    GoalFault("vitis-ai", "vitis-config-invalid", lambda m: m.vitis("Expecting value")),
    GoalFault("iron", "build-tool-missing", lambda m: m.listing("tools")),
]  # fmt: skip
