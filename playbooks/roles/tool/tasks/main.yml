---
- name: Hand over the network settings
  when: tool_packages | length > 0
  gemma3n.setup.tool:
    profile: "{{ tool_profile }}"
    install: false

- name: Install {{ tool_packages | join(', ') }}
  when: tool_packages | length > 0
  gemma3n.setup.packages:
    names: "{{ tool_packages }}"

- name: Install gemma3n-setup
  gemma3n.setup.tool:
    profile: "{{ tool_profile }}"
    force_update: "{{ tool_force_update }}"
