---
- name: Install {{ packages_names | join(', ') }}
  gemma3n.setup.packages:
    names: "{{ packages_names }}"
    repository: "{{ packages_repository }}"
    upgrade: "{{ packages_upgrade }}"
    reboot_marker: "{{ packages_reboot_marker }}"
