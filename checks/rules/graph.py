"""Every check, in the order of the report. A check is blocked when one that it needs has failed."""

from collections.abc import Callable
from dataclasses import dataclass

from gemma3n_setup.checks.rules import (
    access,
    graphics,
    hardware,
    hsa_override,
    inference,
    memlock,
    npu_driver,
    rocm,
    xrt,
)
from gemma3n_setup.checks.rules.outcome import Outcome, Subject


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    rule: Callable[[Subject], Outcome]
    needs: tuple[str, ...] = ()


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
    Check("rocm", "ROCm", rocm.check_rocm, ("igpu-access",)),
    Check("hsa-override", "HSA override", hsa_override.check_hsa_override, ("amdgpu",)),
    Check("runtime", "Runtime", inference.check_runtime, ("pyxrt", "vulkan")),
    Check("smoke", "Inference", inference.check_smoke, ("npu-kernel", "runtime")),
)
