"""Says which checks matter to each thing that a person may want from the machine."""

from collections.abc import Callable

import msgspec

from gemma3n_setup.checks.facts.add_ons import LEMONADE_UNITS
from gemma3n_setup.checks.facts.evidence import lines_if_any, said_if_any
from gemma3n_setup.checks.rules.graph import CHECKS
from gemma3n_setup.checks.snapshot import Evidence, Output, Snapshot
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.common.text import nearest
from gemma3n_setup.inference.smoke.report import Device

NPU_DRIVER = ("npu", "kernel", "iommu", "firmware", "driver")
NPU_FOR_THE_USER = ("npu-access", "memlock")
XRT = ("xrt", "pyxrt")
GPU_DRIVER = ("igpu", "amdgpu")
VULKAN = ("igpu-access", "vulkan")
COMPUTE = ("igpu-access", "compute-access")
NPU_HEALTH = ("npu-log", "xrt-validate", "packages")
GPU_HEALTH = ("gpu-memory", "boot-options", "gpu-log", "packages")
COMPUTE_HEALTH = ("gpu-firmware", "gpu-kernel")


class Goal(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    title: str
    # The devices that the smoke inference tries.
    devices: tuple[Device, ...]
    # A failure of one of these is a root cause.
    needs: tuple[str, ...]
    # These are what the person wants, so a warning or an absence is a root cause too.
    wants: tuple[str, ...] = ()
    # These may matter, so they are shown, but never as more than a warning.
    helps: tuple[str, ...] = ()
    # Those of `helps` that this machine's installation turns out to need.
    also_needs: Callable[[Evidence], tuple[str, ...]] = lambda _: ()
    # The check whose pass makes the verdict `ready`.
    proof: str = "smoke"
    # Where an application's own bugs belong. Other goals have none.
    tracker: str = ""
    # `proof` is not enough: the application has to give a right answer itself.
    must_answer: bool = False

    @property
    def is_application(self) -> bool:
        """Tell whether this is an application, whose own check then has the goal's id."""
        return bool(self.tracker)

    @property
    def only(self) -> Device | None:
        """Return the one device that this goal uses, or None if it uses both."""
        return self.devices[0] if len(self.devices) == 1 else None


def _unless_a_service(*units: str) -> Callable[[Evidence], tuple[str, ...]]:
    """Return a rule by which the user's own access matters only where no service does the work."""

    def needed(evidence: Evidence) -> tuple[str, ...]:
        loaded = (said_if_any(evidence, f"service {unit}", "LoadState=loaded") for unit in units)
        return () if any(loaded) else VULKAN

    return needed


def _lemonade_needs(evidence: Evidence) -> tuple[str, ...]:
    """Add the NPU's driver if FastFlowLM is installed. Lemonade works without it too."""
    is_bundled = any("/flm/" in line.path for line in lines_if_any(evidence, "lemonade-backends"))
    uses_npu = is_bundled or not evidence.commands.get("flm-validate", Output(errno=2)).errno
    for_the_user = _unless_a_service(*LEMONADE_UNITS)(evidence)
    return (*for_the_user, *(NPU_DRIVER if uses_npu else ()))


def _llama_cpp_needs(evidence: Evidence) -> tuple[str, ...]:
    """Add Vulkan, unless this build of llama.cpp has found the iGPU through ROCm."""
    return () if said_if_any(evidence, "llama-devices", r"^\s*ROCm\d") else ("vulkan",)


# Gemma 3n runs on Vulkan, so it has no use for these two.
_FOR_ROCM_ALONE = ("compute-access", "rocm-paths")
GEMMA3N = Goal(
    id="gemma3n",
    title="Gemma 3n",
    devices=("npu", "igpu"),
    needs=tuple(check.id for check in CHECKS if check.id not in _FOR_ROCM_ALONE),
)
_OTHERS = (
    Goal(
        id="npu",
        title="the NPU",
        devices=("npu",),
        needs=("hardware", *NPU_DRIVER, *NPU_FOR_THE_USER, *XRT, "npu-kernel", "smoke"),
        helps=NPU_HEALTH,
    ),
    Goal(
        id="igpu",
        title="the iGPU",
        devices=("igpu",),
        needs=("hardware", *GPU_DRIVER, *VULKAN, "smoke"),
        helps=GPU_HEALTH,
    ),
    Goal(
        id="rocm",
        title="ROCm",
        devices=("igpu",),
        needs=("hardware", "igpu", *COMPUTE),
        wants=("amdgpu", "rocm", "rocm-paths", "hsa-override", "rocblas", *COMPUTE_HEALTH),
        helps=GPU_HEALTH,
        proof="rocblas",
    ),
    Goal(
        id="ollama",
        title="Ollama",
        devices=("igpu",),
        needs=("hardware", *GPU_DRIVER),
        wants=("ollama",),
        helps=(*VULKAN, "smoke", *GPU_HEALTH, *COMPUTE_HEALTH),
        also_needs=_unless_a_service("ollama.service"),
        tracker="https://github.com/ollama/ollama/issues",
    ),
    Goal(
        id="lemonade",
        title="Lemonade",
        devices=("igpu",),
        needs=("hardware", *GPU_DRIVER),
        wants=("lemonade",),
        helps=(*NPU_DRIVER, *VULKAN, "smoke", *GPU_HEALTH, *COMPUTE_HEALTH),
        also_needs=_lemonade_needs,
        tracker="https://github.com/lemonade-sdk/lemonade/issues",
    ),
    Goal(
        id="fastflowlm",
        title="FastFlowLM",
        devices=("npu",),
        needs=("hardware", "npu", "kernel", "iommu", "driver", "npu-access"),
        wants=("firmware", "memlock", "fastflowlm"),
        helps=("smoke", *NPU_HEALTH),
        must_answer=True,
        tracker="https://github.com/ROCm/FastFlowLM/issues",
    ),
    Goal(
        id="llama-cpp",
        title="llama.cpp",
        devices=("igpu",),
        needs=("hardware", *GPU_DRIVER, "igpu-access"),
        wants=("llama-cpp",),
        helps=("vulkan", "smoke", *GPU_HEALTH, *COMPUTE_HEALTH),
        also_needs=_llama_cpp_needs,
        tracker="https://github.com/ggml-org/llama.cpp/issues",
    ),
    Goal(
        id="pytorch",
        title="PyTorch",
        devices=("igpu",),
        needs=("hardware", "igpu", *COMPUTE),
        wants=("amdgpu", *COMPUTE_HEALTH, "pytorch"),
        helps=("rocblas", *GPU_HEALTH),
        proof="rocblas",
        tracker="https://github.com/pytorch/pytorch/issues",
    ),
    Goal(
        id="vitis-ai",
        title="Vitis AI",
        devices=("npu",),
        needs=("hardware", *NPU_DRIVER, *NPU_FOR_THE_USER, "xrt"),
        wants=("vitis-ai",),
        helps=("smoke", *NPU_HEALTH),
        tracker="https://github.com/amd/RyzenAI-SW/issues",
    ),
    Goal(
        id="iron",
        title="IRON",
        devices=("npu",),
        needs=("hardware", *NPU_DRIVER, *NPU_FOR_THE_USER, "xrt"),
        wants=("iron",),
        helps=("smoke", *NPU_HEALTH),
        tracker="https://github.com/Xilinx/mlir-aie/issues",
    ),
)
GOALS = {goal.id: goal for goal in (GEMMA3N, *_OTHERS)}


def goal_named(name: str) -> Goal:
    """Return a goal by its id, as people type it."""
    tidied = name.strip().lower().replace(".", "-").replace("_", "-")
    if tidied not in GOALS:
        raise BadInput(
            f"There is no goal {name[:100]!r}. Did you mean {nearest(tidied, GOALS)}?"
            f" The goals are: {', '.join(GOALS)}."
        )
    return GOALS[tidied]


def goal_saved_in(snapshot: Snapshot) -> Goal:
    """Return the goal that a snapshot was saved for, or else Gemma 3n."""
    return GOALS.get(snapshot.goal, GEMMA3N)
