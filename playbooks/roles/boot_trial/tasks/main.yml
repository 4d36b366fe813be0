---
- name: Verify the new kernel, and have the next boot try it
  gemma3n.setup.boot_trial:
    loader: "{{ boot_trial_loader }}"
    kernel: "{{ boot_trial_kernel }}"
