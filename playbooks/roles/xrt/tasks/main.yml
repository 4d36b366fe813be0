---
- name: Install XRT
  ansible.builtin.include_role:
    name: gemma3n.setup.packages
  vars:
    packages_names: "{{ xrt_packages }}"
    packages_repository: "{{ xrt_repository }}"
    # An older python3-xrt is an unrelated X-ray package, so being present is not enough.
    packages_upgrade: true
