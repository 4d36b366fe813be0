---
- name: Examine the machine and plan
  gemma3n.setup.plan:
    profile: "{{ gemma3n_profile | default(omit) }}"
    users: "{{ gemma3n_users | default(omit) }}"
    npu_kernel: "{{ gemma3n_npu_kernel | default(omit) }}"
    applied: "{{ __gemma3n_round.applied | default([]) }}"
  register: __gemma3n_round

- name: Apply the plan
  when: __gemma3n_round.roles | length > 0
  vars:
    __gemma3n: "{{ __gemma3n_round.variables }}"
  block:
    - name: Make the state folder
      ansible.builtin.file:
        path: /var/lib/gemma3n-setup
        state: directory
        mode: "0755"

    - name: Remember the profile
      ansible.builtin.copy:
        content: "{{ __gemma3n_round.profile_record }}"
        dest: /var/lib/gemma3n-setup/profile.json
        mode: "0644"

    - name: Run the kernel role
      when: "'kernel' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.kernel
      vars:
        kernel_packages: "{{ __gemma3n.kernel_packages }}"
        kernel_repository: "{{ __gemma3n.kernel_repository }}"
        kernel_keep_packages: "{{ __gemma3n.kernel_keep_packages }}"

    - name: Run the xdna role
      when: "'xdna' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.xdna
      vars:
        xdna_packages: "{{ __gemma3n.xdna_packages }}"
        xdna_repository: "{{ __gemma3n.xdna_repository }}"
        xdna_dkms_packages: "{{ __gemma3n.xdna_dkms_packages | default([]) }}"
        xdna_dkms_repository: "{{ __gemma3n.xdna_dkms_repository | default({}) }}"

    - name: Run the xrt role
      when: "'xrt' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.xrt
      vars:
        xrt_packages: "{{ __gemma3n.xrt_packages }}"
        xrt_repository: "{{ __gemma3n.xrt_repository }}"

    - name: Run the vulkan role
      when: "'vulkan' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.vulkan
      vars:
        vulkan_packages: "{{ __gemma3n.vulkan_packages }}"
        vulkan_repository: "{{ __gemma3n.vulkan_repository }}"

    - name: Run the rocm role
      when: "'rocm' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.rocm
      vars:
        rocm_packages: "{{ __gemma3n.rocm_packages }}"
        rocm_repository: "{{ __gemma3n.rocm_repository }}"
        rocm_prefix: "{{ __gemma3n.rocm_prefix }}"

    - name: Run the hsa_override role
      when: "'hsa_override' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.hsa_override
      vars:
        hsa_override_variable: "{{ __gemma3n.hsa_override_variable }}"
        hsa_override_value: "{{ __gemma3n.hsa_override_value }}"

    - name: Run the memlock role
      when: "'memlock' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.memlock
      vars:
        memlock_limit: "{{ __gemma3n.memlock_limit }}"
        memlock_users: "{{ __gemma3n.memlock_users }}"

    - name: Run the access role
      when: "'access' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.access
      vars:
        access_users: "{{ __gemma3n.access_users }}"

    - name: Run the runtime role
      when: "'runtime' in __gemma3n_round.roles"
      ansible.builtin.include_role:
        name: gemma3n.setup.runtime
      vars:
        runtime_llama_cpp: "{{ __gemma3n.runtime_llama_cpp | default(false) }}"
        runtime_conda_channel: "{{ __gemma3n.runtime_conda_channel }}"
        runtime_npu_architecture: "{{ __gemma3n.runtime_npu_architecture | default('') }}"
        runtime_npu_kernel_folder: "{{ __gemma3n.runtime_npu_kernel_folder | default('') }}"
        runtime_npu_kernel_wheels: "{{ __gemma3n.runtime_npu_kernel_wheels | default('') }}"
        runtime_npu_kernel_retry: true  # the planner has decided

# A step runs at most once, so this ends.
- name: Look again
  when: __gemma3n_round.roles | length > 0 and not ansible_check_mode
  ansible.builtin.include_tasks: round.yml
