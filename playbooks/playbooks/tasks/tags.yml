---
# Written by scripts/regenerate.py, from the steps' records and the roles' arguments.
- name: Offer the tags
  ansible.builtin.meta: noop
  tags:
    - gemma3n
    - apt_sources
    - kernel
    - xdna
    - npu_firmware
    - module_key
    - xrt
    - vulkan
    - rocm
    - hsa_override
    - memlock
    - access
    - tuning
    - runtime
    - npu_kernel
    - fastflowlm
    - lemonade
    - iron
    - model
    - service
    - guard
    - update
    - boot_trial
