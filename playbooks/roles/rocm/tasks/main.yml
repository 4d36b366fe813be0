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
  when: rocm_prefix != '/usr'
  gemma3n.setup.files:
    files:
      # Late in the order, so that the system's own libraries come first.
      - path: /etc/ld.so.conf.d/zz-gemma3n-setup-rocm.conf
        content: |
          # Managed by gemma3n-setup.
          {{ rocm_prefix }}/lib
    refresh: [libraries]

- name: Look for rocminfo
  ansible.builtin.stat:
    path: "{{ item }}"
    get_checksum: false
  loop: ["{{ rocm_prefix }}/bin/rocminfo", /usr/local/bin/rocminfo]
  register: __rocm_tools

- name: Put rocminfo on the path
  when:
    - rocm_prefix != '/usr'
    - __rocm_tools.results | map(attribute='stat.exists') | list == [true, false]
  gemma3n.setup.files:
    files:
      - path: /usr/local/bin/rocminfo
        link: "{{ rocm_prefix }}/bin/rocminfo"
