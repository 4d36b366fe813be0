---
- name: Install gemma3n-setup, which does this role's work
  when: runtime_python == '/opt/gemma3n-setup/env/bin/python' and __gemma3n_round is not defined
  gemma3n.setup.tool:

- name: Install llama.cpp
  when: runtime_llama_cpp
  ansible.builtin.command:
    argv: "{{ __runtime_tool + ['install-runtime'] }}"
    stdin: "{{ runtime_conda_channel }}"
  # The address may hold a token, which Ansible would write to the host's journal.
  no_log: true
  register: __runtime_installed
  changed_when: __runtime_installed.stdout | default('') == 'changed'
  failed_when: false

- name: Check that llama.cpp is installed
  when: __runtime_installed is not skipped and __runtime_installed.rc | default(1) != 0
  ansible.builtin.fail:
    msg: "{{ __runtime_installed.stderr | default('', true) or __runtime_installed.msg }}"

- name: Install the NPU test kernel
  when: runtime_npu_architecture | length > 0
  ansible.builtin.command:
    argv: >-
      {{ __runtime_tool + ['install-npu-kernel', runtime_npu_architecture,
         '--folder=' ~ runtime_npu_kernel_folder, '--wheels=' ~ runtime_npu_kernel_wheels]
         + (['--retry'] if runtime_npu_kernel_retry else []) }}
    expand_argument_vars: false
  register: __runtime_kernel
  changed_when: __runtime_kernel.stdout == 'changed'
