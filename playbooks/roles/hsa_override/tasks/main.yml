---
- name: Check the override's form
  ansible.builtin.assert:
    that: (hsa_override_variable ~ '=' ~ hsa_override_value) is match(__hsa_override_form)
    fail_msg: ROCm accepts only three numbers with dots, such as 11.0.0.
    quiet: true
  vars:
    __hsa_override_form: 'HSA_OVERRIDE_GFX_VERSION(_\d+)?=(\d+\.\d+\.\d+)?\Z'

# The one file that reaches shells, SSH commands, desktops and user services alike.
- name: Update /etc/environment
  gemma3n.setup.files:
    files:
      - path: /etc/environment
        block: "{{ (hsa_override_variable ~ '=' ~ hsa_override_value) if hsa_override_value else '' }}"
