---
- name: Reboot
  when: __gemma3n_round.may_reboot
  ansible.builtin.reboot:
    reboot_timeout: 900
    # Until the unit that confirms a kernel on trial has run. "degraded" is up, too.
    test_command: systemctl is-system-running --wait | grep -Eq 'running|degraded'
  register: __gemma3n_rebooted

- name: Carry on  # noqa: no-handler (the next task must see it)
  when: __gemma3n_rebooted is changed
  block:
    - name: Let every step run once more
      ansible.builtin.set_fact:
        __gemma3n_round: {}

    - name: Converge again
      ansible.builtin.include_tasks: converge.yml
