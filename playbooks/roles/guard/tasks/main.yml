---
- name: Stop the guard
  when: not guard_enabled | bool
  gemma3n.setup.timer:
    name: gemma3n-setup-guard
    running: false

- name: "{{ 'Install' if guard_enabled | bool else 'Remove' }} the guard"  # noqa: name[template]
  gemma3n.setup.files:
    files:
      - path: "{{ __guard_hook }}"
        content: "{{ lookup('ansible.builtin.template', 'package-hook.j2') if guard_enabled | bool else '' }}"
        executable: true
      - path: /etc/apt/apt.conf.d/99gemma3n-setup-guard
        content: "{{ lookup('ansible.builtin.template', 'apt.conf.j2') if __guard_hooked == 'apt' else '' }}"
      - path: /etc/pacman.d/hooks/zz-gemma3n-setup-guard.hook
        content: "{{ lookup('ansible.builtin.template', 'pacman.hook.j2') if __guard_hooked == 'pacman' else '' }}"
      - path: /etc/dnf/libdnf5-plugins/actions.d/gemma3n-setup-guard.actions
        content: "{{ lookup('ansible.builtin.template', 'dnf.actions.j2') if __guard_hooked == 'dnf' else '' }}"
      - path: "{{ __guard_login_script }}"
        content: "{{ lookup('ansible.builtin.template', 'login.sh.j2') if guard_enabled | bool else '' }}"
      - path: /etc/xdg/autostart/gemma3n-setup-guard.desktop
        content: "{{ lookup('ansible.builtin.template', 'login.desktop.j2') if guard_enabled | bool else '' }}"
      - path: "{{ __guard_units }}/gemma3n-setup-guard.service"
        content: "{{ lookup('ansible.builtin.template', 'guard.service.j2') if guard_enabled | bool else '' }}"
      - path: "{{ __guard_units }}/gemma3n-setup-guard.timer"
        content: "{{ lookup('ansible.builtin.template', 'guard.timer.j2') if guard_enabled | bool else '' }}"
      - path: "{{ __guard_units }}/multi-user.target.wants/gemma3n-setup-guard.service"
        link: "{{ __guard_units ~ '/gemma3n-setup-guard.service' if guard_enabled | bool else '' }}"
      - path: "{{ __guard_units }}/timers.target.wants/gemma3n-setup-guard.timer"
        link: "{{ __guard_units ~ '/gemma3n-setup-guard.timer' if guard_enabled | bool else '' }}"
    refresh: [systemd]

- name: Start the guard's timer
  when: guard_enabled | bool
  gemma3n.setup.timer:
    name: gemma3n-setup-guard

- name: Remove the guard's results
  when: not guard_enabled | bool
  ansible.builtin.file:
    path: "{{ __guard_results }}"
    state: absent
