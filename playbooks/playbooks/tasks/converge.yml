---
- name: Send the kit
  when: gemma3n_kit | default('') | length > 0
  gemma3n.setup.kit:
    folder: "{{ gemma3n_kit }}"
    state: present

- name: Run the tool role
  ansible.builtin.include_role:
    name: gemma3n.setup.tool
  vars:
    tool_packages: "{{ [] if gemma3n_kit | default('') else __gemma3n_examined.tool_packages }}"
    tool_force_update: "{{ gemma3n_force_update | default(false) }}"
    __gemma3n_stored: "{{ (__gemma3n_examined.profile_record | from_json).profile }}"
    tool_profile: >-
      {{ __gemma3n_stored | combine({'download_mirror': 'file:///opt/gemma3n-setup/kit'})
         if gemma3n_kit | default('') else gemma3n_profile | default(__gemma3n_stored) }}

- name: Plan and apply until nothing is left
  ansible.builtin.include_tasks: round.yml

# Otherwise a Linux kernel that fails to boot would be tried yet again after the reboot.
- name: Note that any retry has been made
  ansible.builtin.set_fact:
    __gemma3n_retry: false
