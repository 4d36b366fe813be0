---
# The tool role, or setup itself, has proven the new copy and switched to it.
- name: Finish the update
  ansible.builtin.include_role:
    name: gemma3n.setup.internal_command
  vars:
    internal_command_title: Remove what the update has replaced
    internal_command_arguments: [finish-update]
