"""Lists the checks in the report's order. A check is blocked when one that it needs has failed."""

from collections.abc import Callable

import msgspec

from gemma3n_setup.checks.rules import (
    access,
    applications,
    apt,
    configuration,
    gpu_health,
    graphics,
    hardware,
    hsa_override,
    inference,
    memlock,
    npu_driver,
    npu_log,
    rocm,
    runtime,
    second_opinions,
    serving,
    tuning,
    xrt,
)
from gemma3n_setup.checks.rules.add_ons import as_add_on
from gemma3n_setup.checks.rules.outcome import Outcome, Subject


class Check(msgspec.Struct, frozen=True):
    id: str
    title: str
    rule: Callable[[Subject], Outcome]
    needs: tuple[str, ...] = ()
    # A warning from one of these would account for this check's own, so it blocks too.
    explained_by: tuple[str, ...] = ()


GPU_FAULTS = ("amdgpu", "rocm", "hsa-override", "gpu-firmware")

# Other people's programs. Setup can install those that are add-ons, and mends none.
APPLICATIONS = (
    Check(
        "fastflowlm",
        "FastFlowLM",
        as_add_on("fastflowlm", applications.check_fastflowlm),
        ("pyxrt",),
        ("firmware", "memlock"),
    ),
    Check(
        "lemonade",
        "Lemonade",
        as_add_on("lemonade", applications.check_lemonade),
        ("driver", "amdgpu"),
    ),
    Check("ollama", "Ollama", applications.check_ollama, ("amdgpu",)),
    Check("vitis-ai", "Vitis AI", applications.check_vitis_ai, ("pyxrt",)),
    Check("iron", "IRON", as_add_on("iron", applications.check_iron), ("pyxrt",)),
    Check("pytorch", "PyTorch", applications.check_pytorch, ("amdgpu",)),
    Check("llama-cpp", "Your llama.cpp", applications.check_llama_cpp, ("vulkan",)),
)
CHECKS = (
    Check("hardware", "Processor", hardware.check_hardware),
    Check("npu", "NPU", hardware.check_npu, ("hardware",)),
    Check("kernel", "Kernel", npu_driver.check_kernel, ("npu",)),
    Check("iommu", "IOMMU", npu_driver.check_iommu, ("npu",)),
    Check("firmware", "NPU firmware", npu_driver.check_firmware, ("kernel",)),
    Check("driver", "NPU driver", npu_driver.check_driver, ("kernel", "iommu", "firmware")),
    Check("npu-access", "NPU access", access.check_npu_access, ("driver",)),
    Check("memlock", "memlock", memlock.check_memlock, ("driver",)),
    Check("xrt", "XRT", xrt.check_xrt, ("driver",)),
    Check("pyxrt", "pyxrt", xrt.check_pyxrt, ("npu-access", "memlock", "xrt")),
    Check("npu-kernel", "NPU kernel", inference.check_npu_kernel, ("pyxrt",)),
    Check("igpu", "iGPU", hardware.check_igpu, ("hardware",)),
    Check("amdgpu", "amdgpu", graphics.check_amdgpu, ("igpu",)),
    Check("igpu-access", "iGPU access", access.check_igpu_access, ("amdgpu",)),
    Check("vulkan", "Vulkan", graphics.check_vulkan, ("igpu-access",)),
    Check("compute-access", "ROCm access", access.check_compute_access, ("igpu-access",)),
    Check("rocm", "ROCm", rocm.check_rocm, ("igpu-access", "compute-access")),
    Check("rocm-paths", "ROCm's paths", rocm.check_paths, ("rocm",)),
    Check("hsa-override", "HSA override", hsa_override.check_hsa_override, ("amdgpu",)),
    Check("gpu-memory", "iGPU memory", gpu_health.check_memory, ("amdgpu",)),
    Check("gpu-firmware", "iGPU firmware", gpu_health.check_firmware, ("amdgpu",)),
    Check("boot-options", "Boot options", configuration.check_boot_options, ("hardware",)),
    Check("tuning", "Tuning", tuning.check_tuning, ("hardware",), ("gpu-memory",)),
    Check("runtime", "Runtime", runtime.check_runtime, ("pyxrt", "vulkan")),
    Check("smoke", "Inference", inference.check_smoke, ("npu-kernel", "runtime")),
    Check("npu-log", "NPU log", npu_log.check_log, ("smoke",)),
    Check("xrt-validate", "xrt-smi validate", second_opinions.check_validate, ("smoke",)),
    Check(
        "rocblas",
        "rocBLAS product",
        second_opinions.check_rocblas,
        ("igpu-access", "compute-access"),
        GPU_FAULTS,
    ),
    Check(
        "gpu-kernel", "iGPU compute", gpu_health.check_kernel, ("amdgpu",), (*GPU_FAULTS, "rocblas")
    ),
    Check("gpu-log", "iGPU log", gpu_health.check_log, ("amdgpu",), (*GPU_FAULTS, "gpu-memory")),
    Check("packages", "Packages", configuration.check_packages, ("hardware",), ("amdgpu",)),
    Check("apt-sources", "apt sources", apt.check_sources, ("hardware",)),
    Check("model", "Model", serving.check_model, ("igpu",)),
    Check("service", "Service", serving.check_service, ("igpu",), ("model", "runtime")),
    *APPLICATIONS,
)
