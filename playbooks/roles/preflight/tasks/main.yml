---
- name: Check the machine, and download the packages
  gemma3n.setup.preflight:
    package_sets: "{{ preflight_package_sets }}"
    opt_bytes: "{{ preflight_opt_bytes }}"
