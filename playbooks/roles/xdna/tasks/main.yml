---
- name: Install the firmware
  ansible.builtin.include_role:
    name: gemma3n.setup.packages
  vars:
    packages_names: "{{ xdna_packages }}"
    packages_repository: "{{ xdna_repository }}"
    packages_upgrade: true
    packages_reboot_marker: xdna

- name: Install the DKMS driver
  when: xdna_dkms_packages | length > 0
  ansible.builtin.include_role:
    name: gemma3n.setup.packages
  vars:
    packages_names: "{{ xdna_dkms_packages }}"
    packages_repository: "{{ xdna_dkms_repository }}"
    packages_reboot_marker: xdna
