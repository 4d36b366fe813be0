---
# Written by scripts/regenerate.py, from the steps' records and the roles' arguments.
- name: Run the apt_sources step
  when: "'apt_sources' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.apt_sources
  vars:
    apt_sources_repositories: "{{ __gemma3n_round.steps.apt_sources.apt_sources_repositories }}"

- name: Run the kernel step
  when: "'kernel' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.kernel
  vars:
    kernel_packages: "{{ __gemma3n_round.steps.kernel.kernel_packages }}"
    kernel_repository: "{{ __gemma3n_round.steps.kernel.kernel_repository | default({}) }}"
    kernel_keep_packages: "{{ __gemma3n_round.steps.kernel.kernel_keep_packages | default([]) }}"
    kernel_boot_loader: "{{ __gemma3n_round.steps.kernel.kernel_boot_loader | default('none') }}"

- name: Run the xdna step
  when: "'xdna' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.xdna
  vars:
    xdna_packages: "{{ __gemma3n_round.steps.xdna.xdna_packages }}"
    xdna_repository: "{{ __gemma3n_round.steps.xdna.xdna_repository | default({}) }}"
    xdna_dkms_packages: "{{ __gemma3n_round.steps.xdna.xdna_dkms_packages | default([]) }}"
    xdna_dkms_repository: "{{ __gemma3n_round.steps.xdna.xdna_dkms_repository | default({}) }}"

- name: Run the npu_firmware step
  when: "'npu_firmware' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.npu_firmware
  vars:
    npu_firmware_download: "{{ __gemma3n_round.steps.npu_firmware.npu_firmware_download | default('') }}"
    npu_firmware_path: "{{ __gemma3n_round.steps.npu_firmware.npu_firmware_path | default('') }}"
    npu_firmware_replacements: "{{ __gemma3n_round.steps.npu_firmware.npu_firmware_replacements | default({}) }}"

- name: Run the module_key step
  when: "'module_key' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.module_key
  vars:
    module_key_packages: "{{ __gemma3n_round.steps.module_key.module_key_packages }}"

- name: Run the xrt step
  when: "'xrt' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.xrt
  vars:
    xrt_packages: "{{ __gemma3n_round.steps.xrt.xrt_packages }}"
    xrt_repository: "{{ __gemma3n_round.steps.xrt.xrt_repository | default({}) }}"

- name: Run the vulkan step
  when: "'vulkan' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.vulkan
  vars:
    vulkan_packages: "{{ __gemma3n_round.steps.vulkan.vulkan_packages }}"
    vulkan_repository: "{{ __gemma3n_round.steps.vulkan.vulkan_repository | default({}) }}"

- name: Run the rocm step
  when: "'rocm' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.rocm
  vars:
    rocm_packages: "{{ __gemma3n_round.steps.rocm.rocm_packages }}"
    rocm_repository: "{{ __gemma3n_round.steps.rocm.rocm_repository | default({}) }}"
    rocm_prefix: "{{ __gemma3n_round.steps.rocm.rocm_prefix }}"

- name: Run the hsa_override step
  when: "'hsa_override' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.hsa_override
  vars:
    hsa_override_variable: "{{ __gemma3n_round.steps.hsa_override.hsa_override_variable | default('HSA_OVERRIDE_GFX_VERSION') }}"
    hsa_override_value: "{{ __gemma3n_round.steps.hsa_override.hsa_override_value }}"

- name: Run the memlock step
  when: "'memlock' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.memlock
  vars:
    memlock_limit: "{{ __gemma3n_round.steps.memlock.memlock_limit | default('unlimited') }}"
    memlock_users: "{{ __gemma3n_round.steps.memlock.memlock_users | default([]) }}"

- name: Run the access step
  when: "'access' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.access
  vars:
    access_users: "{{ __gemma3n_round.steps.access.access_users }}"

- name: Run the tuning step
  when: "'tuning' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.tuning
  vars:
    tuning_gtt_pages: "{{ __gemma3n_round.steps.tuning.tuning_gtt_pages | default(-1) }}"
    tuning_npu_mode: "{{ __gemma3n_round.steps.tuning.tuning_npu_mode | default('') }}"
    tuning_npu_address: "{{ __gemma3n_round.steps.tuning.tuning_npu_address | default('') }}"
    tuning_daemon_profile: "{{ __gemma3n_round.steps.tuning.tuning_daemon_profile | default('') }}"
    tuning_firmware_profile: "{{ __gemma3n_round.steps.tuning.tuning_firmware_profile | default('') }}"

- name: Run the npu_kernel step
  when: "'npu_kernel' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.runtime
  vars:
    runtime_python: "{{ __gemma3n_round.steps.npu_kernel.runtime_python | default('/opt/gemma3n-setup/env/bin/python') }}"
    runtime_llama_cpp: "{{ __gemma3n_round.steps.npu_kernel.runtime_llama_cpp | default(true) }}"
    runtime_llama_cpp_source: "{{ __gemma3n_round.steps.npu_kernel.runtime_llama_cpp_source | default('auto') }}"
    runtime_llama_cpp_downloads: "{{ __gemma3n_round.steps.npu_kernel.runtime_llama_cpp_downloads | default({}) }}"
    runtime_conda_channel: "{{ __gemma3n_round.variables.runtime_conda_channel }}"
    runtime_npu_architecture: "{{ __gemma3n_round.steps.npu_kernel.runtime_npu_architecture | default('') }}"
    runtime_npu_kernel_folder: "{{ __gemma3n_round.steps.npu_kernel.runtime_npu_kernel_folder | default('') }}"
    runtime_npu_kernel_wheels: "{{ __gemma3n_round.steps.npu_kernel.runtime_npu_kernel_wheels | default('') }}"
    runtime_npu_kernel_retry: "{{ __gemma3n_round.steps.npu_kernel.runtime_npu_kernel_retry | default(false) }}"
    runtime_npu_kernel_ready_made: "{{ __gemma3n_round.steps.npu_kernel.runtime_npu_kernel_ready_made | default(false) }}"
    runtime_npu_kernel_downloads: "{{ __gemma3n_round.steps.npu_kernel.runtime_npu_kernel_downloads | default({}) }}"
    runtime_npu_kernel_ready_made_error: "{{ __gemma3n_round.steps.npu_kernel.runtime_npu_kernel_ready_made_error | default('') }}"

- name: Run the fastflowlm step
  when: "'fastflowlm' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.fastflowlm
  vars:
    fastflowlm_user: "{{ __gemma3n_round.steps.fastflowlm.fastflowlm_user }}"
    fastflowlm_model: "{{ __gemma3n_round.steps.fastflowlm.fastflowlm_model | default('gemma4-it:e2b') }}"
    fastflowlm_install: "{{ __gemma3n_round.steps.fastflowlm.fastflowlm_install | default(true) }}"
    fastflowlm_packages: "{{ __gemma3n_round.steps.fastflowlm.fastflowlm_packages | default([]) }}"
    fastflowlm_repository: "{{ __gemma3n_round.steps.fastflowlm.fastflowlm_repository | default({}) }}"
    fastflowlm_downloads: "{{ __gemma3n_round.steps.fastflowlm.fastflowlm_downloads | default({}) }}"

- name: Run the lemonade step
  when: "'lemonade' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.lemonade
  vars:
    lemonade_models: "{{ __gemma3n_round.steps.lemonade.lemonade_models }}"
    lemonade_packages: "{{ __gemma3n_round.steps.lemonade.lemonade_packages | default(['lemonade-server']) }}"
    lemonade_repository: "{{ __gemma3n_round.steps.lemonade.lemonade_repository | default({}) }}"
    lemonade_download: "{{ __gemma3n_round.steps.lemonade.lemonade_download | default('') }}"
    lemonade_replacements: "{{ __gemma3n_round.steps.lemonade.lemonade_replacements | default({}) }}"

- name: Run the iron step
  when: "'iron' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.iron
  vars:
    iron_user: "{{ __gemma3n_round.steps.iron.iron_user }}"
    iron_wheels: "{{ __gemma3n_round.steps.iron.iron_wheels | default('') }}"
    iron_packages: "{{ __gemma3n_round.steps.iron.iron_packages | default([]) }}"
    iron_repository: "{{ __gemma3n_round.steps.iron.iron_repository | default({}) }}"

- name: Run the model step
  when: "'model' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.model
  vars:
    model_user: "{{ __gemma3n_round.steps.model.model_user }}"
    model_name: "{{ __gemma3n_round.steps.model.model_name }}"
    model_mmproj: "{{ __gemma3n_round.steps.model.model_mmproj | default('') }}"

- name: Run the service step
  when: "'service' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.service
  vars:
    service_enabled: "{{ __gemma3n_round.steps.service.service_enabled | default(true) }}"
    service_user: "{{ __gemma3n_round.steps.service.service_user | default('') }}"
    service_arguments: "{{ __gemma3n_round.steps.service.service_arguments | default(['--model=/var/lib/gemma3n-setup/models/model.gguf']) }}"
    service_memlock: "{{ __gemma3n_round.steps.service.service_memlock | default('infinity') }}"
    service_restart: "{{ __gemma3n_round.steps.service.service_restart | default(false) }}"
    service_loopback_only: "{{ __gemma3n_round.steps.service.service_loopback_only | default(false) }}"
    service_environment: "{{ __gemma3n_round.steps.service.service_environment | default({}) }}"

- name: Run the guard step
  when: "'guard' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.guard
  vars:
    guard_enabled: "{{ __gemma3n_round.steps.guard.guard_enabled | default(true) }}"
    guard_package_manager: "{{ __gemma3n_round.steps.guard.guard_package_manager | default('apt') }}"

- name: Run the update step
  when: "'update' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.update

- name: Run the boot_trial step
  when: "'boot_trial' in __gemma3n_round.steps"
  ansible.builtin.include_role:
    name: gemma3n.setup.boot_trial
  vars:
    boot_trial_kernel: "{{ __gemma3n_round.steps.boot_trial.boot_trial_kernel }}"
    boot_trial_loader: "{{ __gemma3n_round.steps.boot_trial.boot_trial_loader }}"
