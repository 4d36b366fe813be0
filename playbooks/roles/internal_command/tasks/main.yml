---
- name: Install gemma3n-setup, which does this role's work
  when: __gemma3n_round is not defined
  gemma3n.setup.tool:

- name: Record the folder for downloads in the journal
  gemma3n.setup.own_folder:
    path: /opt/gemma3n-setup/downloads
  register: __internal_command_journal

# In check mode the tool only compares. If it cannot, that counts as a change.
- name: "{{ internal_command_title }}"
  ansible.builtin.command:
    argv: >-
      {{ ['/opt/gemma3n-setup/env/bin/python', '-IB' if __internal_command_journal.check_mode else '-I']
         + ['-m', 'gemma3n_setup', 'internal'] + internal_command_arguments
         + (['--check'] if __internal_command_journal.check_mode else []) }}
    stdin: "{{ internal_command_input | to_json }}"
    expand_argument_vars: false
  # An address may hold a password, which Ansible would write to the host's system log.
  no_log: true
  check_mode: false
  register: __internal_command_done
  changed_when: >-
    'changed' in __internal_command_done.stdout_lines | default([])
    or (__internal_command_journal.check_mode and __internal_command_done.rc | default(1) != 0)
  failed_when: false

- name: "Check: {{ internal_command_title }}"
  when: not __internal_command_journal.check_mode and __internal_command_done.rc | default(1) != 0
  ansible.builtin.fail:
    msg: "{{ __internal_command_done.stderr | default('', true) or __internal_command_done.msg }}"
