---
# Only a new kernel's trial lifts the pin, so without one it would stay for ever.
- name: See whether a kernel would arrive
  when: kernel_boot_loader != 'none'
  gemma3n.setup.packages:
    names: "{{ kernel_packages }}"
    repository: "{{ kernel_repository }}"
    upgrade: true
  check_mode: true
  register: __kernel_arrival
  changed_when: false

# First, since installing a kernel would make it the default untried.
- name: Keep the running kernel as the default
  when: kernel_boot_loader != 'none'
  gemma3n.setup.boot_trial:
    loader: "{{ kernel_boot_loader }}"
    arriving: "{{ __kernel_arrival.arriving if __kernel_arrival.simulated else omit }}"

- name: Install {{ kernel_packages | join(', ') }}
  gemma3n.setup.packages:
    names: "{{ kernel_packages }}"
    repository: "{{ kernel_repository }}"
    keep: "{{ kernel_keep_packages }}"
    upgrade: true
    reboot_marker: kernel
