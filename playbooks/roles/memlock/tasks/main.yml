---
- name: Check the limit's form
  ansible.builtin.assert:
    that: memlock_limit | string is match('(unlimited|[0-9]+)\Z')
    fail_msg: memlock_limit is a number of KiB, or unlimited.
    quiet: true

- name: Raise memlock for logins
  gemma3n.setup.files:
    files:
      - path: /etc/security/limits.d/99-gemma3n-setup.conf
        content: "{{ lookup('ansible.builtin.template', 'limits.conf.j2') }}"

- name: Raise memlock for the user manager and for services
  gemma3n.setup.files:
    files:
      - path: /etc/systemd/system.conf.d/99-gemma3n-setup.conf
        content: "{{ __memlock_for_manager }}"
      # Desktop terminals are children of the user manager, and limits.d may not reach them.
      - path: /etc/systemd/system/user@.service.d/99-gemma3n-setup.conf
        content: "{{ __memlock_for_service }}"
      - path: /etc/systemd/user.conf.d/99-gemma3n-setup.conf
        content: "{{ __memlock_for_manager }}"
    refresh: [systemd]
