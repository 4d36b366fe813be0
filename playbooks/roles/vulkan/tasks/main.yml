---
- name: Install Vulkan
  ansible.builtin.include_role:
    name: gemma3n.setup.packages
  vars:
    packages_names: "{{ vulkan_packages }}"
    packages_repository: "{{ vulkan_repository }}"
