---
- name: Refuse AMD's out-of-tree graphics driver
  ansible.builtin.assert:
    that: rocm_packages | select('match', 'amdgpu-dkms') | list | length == 0
    fail_msg: amdgpu-dkms breaks ROCm on Ryzen processors, which need the kernel's own driver.
    quiet: true

- name: Install ROCm
  ansible.builtin.include_role:
    name: gemma3n.setup.packages
  vars:
    packages_names: "{{ rocm_packages }}"
    packages_repository: "{{ rocm_repository }}"

# The small package set leaves both of these to a much larger one.
- name: Tell the loader where ROCm's libraries are
  ansible.builtin.copy:
    content: |
      # Managed by gemma3n-setup.
      {{ rocm_prefix }}/lib
    # Late in the order, so that the system's own libraries come first.
    dest: /etc/ld.so.conf.d/zz-gemma3n-setup-rocm.conf
    mode: "0644"
  register: __rocm_loader

- name: Rebuild the loader's cache  # noqa: no-handler (the next plan must see it)
  when: __rocm_loader is changed
  ansible.builtin.command: ldconfig
  changed_when: true

- name: Look for rocminfo
  ansible.builtin.stat:
    path: "{{ item }}"
    get_checksum: false
  loop: ["{{ rocm_prefix }}/bin/rocminfo", /usr/local/bin/rocminfo]
  register: __rocm_tools

- name: Put rocminfo on the path
  when: __rocm_tools.results | map(attribute='stat.exists') | list == [true, false]
  ansible.builtin.file:
    src: "{{ rocm_prefix }}/bin/rocminfo"
    dest: /usr/local/bin/rocminfo
    state: link
    follow: false
