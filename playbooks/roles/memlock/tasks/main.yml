---
- name: Check the limit's form
  ansible.builtin.assert:
    that: memlock_limit | string is match('(unlimited|[0-9]+)\Z')
    fail_msg: memlock_limit is a number of KiB, or unlimited.
    quiet: true

- name: Make systemd's drop-in folders
  ansible.builtin.file:
    path: "{{ item.folder }}"
    state: directory
    mode: "0755"
  loop: "{{ __memlock_drop_ins }}"

- name: Raise memlock for logins
  ansible.builtin.template:
    src: limits.conf.j2
    dest: /etc/security/limits.d/99-gemma3n-setup.conf
    mode: "0644"

- name: Raise memlock for the user manager and for services
  ansible.builtin.template:
    src: drop-in.conf.j2
    dest: "{{ item.folder }}/99-gemma3n-setup.conf"
    mode: "0644"
  loop: "{{ __memlock_drop_ins }}"
  register: __memlock_systemd

- name: Reload systemd  # noqa: no-handler (the next plan must see it)
  when: __memlock_systemd is changed
  ansible.builtin.systemd_service:
    daemon_reload: true
