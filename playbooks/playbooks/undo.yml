---
- name: Take back what setup changed
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Name the hosts
      ansible.builtin.import_tasks: tasks/announce.yml

    # A hung host is found by the short deadline, and never meets the long one.
    - name: Compare the journal with the machine
      gemma3n.setup.undo:
        purge: "{{ gemma3n_purge | default(false) }}"
      check_mode: true
      changed_when: ansible_check_mode and __gemma3n_undo.undo.steps | default([]) | length > 0
      timeout: "{{ gemma3n_timeout | default(120) }}"
      register: __gemma3n_undo

    - name: Forget the network settings that an interrupted setup left
      when: not ansible_check_mode
      ansible.builtin.file:
        path: /run/gemma3n-setup/network.json
        state: absent
      changed_when: false
      timeout: 120

    - name: Undo
      when: not ansible_check_mode and __gemma3n_undo.undo.steps | length > 0
      gemma3n.setup.undo:
        purge: "{{ gemma3n_purge | default(false) }}"
      timeout: 3600
