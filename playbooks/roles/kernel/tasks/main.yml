---
- name: Install {{ kernel_packages | join(', ') }}
  gemma3n.setup.packages:
    names: "{{ kernel_packages }}"
    repository: "{{ kernel_repository }}"
    keep: "{{ kernel_keep_packages }}"
    upgrade: true
    reboot_marker: kernel
    # Otherwise the new kernel would become the default untried.
    boot_loader: "{{ kernel_boot_loader }}"
