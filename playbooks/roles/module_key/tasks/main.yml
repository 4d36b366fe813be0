---
- name: Install mokutil
  gemma3n.setup.packages:
    names: "{{ module_key_packages }}"

- name: Ask for DKMS's key to be enrolled
  gemma3n.setup.module_key:
