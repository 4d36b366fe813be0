---
- name: Keep the running kernel as a way back
  when: kernel_keep_packages | length > 0
  ansible.builtin.command:
    argv: "{{ ['apt-mark', 'manual', '--'] + kernel_keep_packages }}"
  environment:
    LC_ALL: C
  register: __kernel_kept
  changed_when: __kernel_kept.stdout is search('(?<!already) set to manually installed')

- name: Install the kernel
  ansible.builtin.include_role:
    name: gemma3n.setup.packages
  vars:
    packages_names: "{{ kernel_packages }}"
    packages_repository: "{{ kernel_repository }}"
    packages_upgrade: true
    packages_reboot_marker: kernel
