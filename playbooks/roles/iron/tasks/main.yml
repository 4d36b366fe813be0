---
- name: Install XRT's headers
  when: iron_packages | length > 0
  gemma3n.setup.packages:
    names: "{{ iron_packages }}"
    repository: "{{ iron_repository }}"

- name: Record the IRON environment in the journal
  gemma3n.setup.users_folder:
    user: "{{ iron_user }}"
    mark: npu-iron/env/gemma3n-setup-pins

- name: Make the IRON environment
  ansible.builtin.include_role:
    name: gemma3n.setup.internal_command
  vars:
    internal_command_title: Install AMD's compiler
    internal_command_arguments: [as-user, --, "{{ iron_user }}", make the IRON environment, install-iron]
    internal_command_input: "{{ iron_wheels }}"
