---
# First, since installing a kernel would make it the default untried.
- name: Keep the running kernel as the default
  when: kernel_boot_loader != 'none'
  gemma3n.setup.boot_trial:
    loader: "{{ kernel_boot_loader }}"

- name: Install {{ kernel_packages | join(', ') }}
  gemma3n.setup.packages:
    names: "{{ kernel_packages }}"
    repository: "{{ kernel_repository }}"
    keep: "{{ kernel_keep_packages }}"
    upgrade: true
    reboot_marker: kernel
