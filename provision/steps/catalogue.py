"""Lists every kind of step, in the order in which they are planned and run."""

from gemma3n_setup.provision.steps import (
    access,
    apt_sources,
    boot_trial,
    fastflowlm,
    guard,
    hsa_override,
    iron,
    kernel,
    lemonade,
    memlock,
    model,
    module_key,
    npu_firmware,
    npu_kernel,
    rocm,
    runtime,
    service,
    tuning,
    update,
    vulkan,
    xdna,
    xrt,
)

# A step's plan can ask what the steps above it have decided.
_IN_ORDER = (
    apt_sources.KIND,
    kernel.KIND,
    xdna.KIND,
    npu_firmware.KIND,
    module_key.KIND,
    xrt.KIND,
    vulkan.KIND,
    rocm.KIND,
    hsa_override.KIND,
    memlock.KIND,
    access.KIND,
    tuning.KIND,
    runtime.KIND,
    npu_kernel.KIND,
    fastflowlm.KIND,
    lemonade.KIND,
    iron.KIND,
    model.KIND,
    service.KIND,
    guard.KIND,
    update.KIND,
    # Last, so that it verifies the initramfs that the other steps have left.
    boot_trial.KIND,
)
STEP_KINDS = {kind.id: kind for kind in _IN_ORDER}
