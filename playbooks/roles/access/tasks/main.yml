---
# The user module would create a user whose name was mistyped.
- name: Check that the users exist
  ansible.builtin.command:
    argv: "{{ ['id', '--'] + access_users }}"
  changed_when: false
  check_mode: false

- name: Add the users to the render and video groups
  ansible.builtin.user:
    name: "{{ item }}"
    groups: [render, video]
    append: true
    create_home: false
  loop: "{{ access_users }}"

- name: Give the device nodes to the render group
  ansible.builtin.copy:
    src: 70-gemma3n-setup.rules
    dest: /etc/udev/rules.d/
    mode: "0644"
  register: __access_rules

- name: Apply the udev rules  # noqa: no-handler (the next plan must see it)
  when: __access_rules is changed
  ansible.builtin.command:
    cmd: "{{ item }}"
    removes: /run/udev/control  # only where udev is running
  loop:
    - udevadm control --reload
    - udevadm trigger --settle --subsystem-match=accel --subsystem-match=kfd
