---
# Hosts that are unreachable, hung, unsupported or finished drop out here, so none is the canary.
- name: See what each Ryzen AI machine lacks
  hosts: all
  become: true
  gather_facts: false
  # A tag names a step. The planner applies it, since a skipped task would look like a failed step.
  tags: [always]
  vars: &tagged
    __gemma3n_only: "{{ [] if ansible_run_tags | intersect(['all', 'gemma3n']) else ansible_run_tags }}"
  tasks:
    - name: Offer the tags
      ansible.builtin.import_tasks: tasks/tags.yml

    - name: Name the hosts
      ansible.builtin.import_tasks: tasks/announce.yml

    - name: Examine
      ansible.builtin.import_tasks: tasks/examine.yml
      vars:
        __gemma3n_report: quick

    - name: Refuse a machine that setup does not support
      when: __gemma3n_examined.plan.refusal is not none
      ansible.builtin.fail:
        msg: "{{ __gemma3n_examined.plan.refusal }}"

    - name: Put the hosts with work in order, and last those that will wait for a person  # noqa: run-once[task]
      run_once: true
      ansible.builtin.add_host:
        name: "{{ item }}"
        groups: gemma3n_rollout
      loop: >-
        {{ ansible_play_hosts | map('extract', hostvars) | selectattr('__gemma3n_examined.has_work')
           | sort(attribute='__gemma3n_examined.rollout_rank') | map(attribute='inventory_hostname') | list }}
      changed_when: false

- name: Set up Ryzen AI machines for Gemma 3n, a canary first
  hosts: "{{ 'gemma3n_rollout' if 'gemma3n_rollout' in groups else '!all' }}"
  become: true
  gather_facts: false
  tags: [always]
  vars: *tagged
  serial: "{{ [1, gemma3n_serial | default('25%')] }}"
  max_fail_percentage: "{{ gemma3n_max_fail_percentage | default(0) }}"
  timeout: 14400
  tasks:
    # A failure is put off to the end of the batch, so that it leaves no other host half done.
    - name: Bring the host as far as it can come
      block:
        - name: Converge
          ansible.builtin.include_tasks: tasks/converge.yml

        - name: Reboot and carry on, twice at most
          when: gemma3n_reboot | default('later') == 'now' and not ansible_check_mode
          ansible.builtin.include_tasks: tasks/reboot.yml
          loop: [1, 2]
          loop_control:
            loop_var: __gemma3n_boot

        - name: Examine
          when: not ansible_check_mode
          ansible.builtin.include_tasks: tasks/examine.yml
          vars:
            __gemma3n_report: full

        - name: Compile our NPU kernel if the ready-made one has failed
          when: not ansible_check_mode and __gemma3n_examined.ready_made_failure | length > 0
          ansible.builtin.include_tasks: tasks/second_kernel.yml

        - name: Remember the stack that works
          when: not ansible_check_mode and __gemma3n_examined.last_good_record | length > 0
          gemma3n.setup.records:
            write:
              last-good.json: "{{ __gemma3n_examined.last_good_record }}"
          changed_when: false

        - name: Judge the host
          ansible.builtin.set_fact:
            __gemma3n_state: "{{ 'passed' if ansible_check_mode else __gemma3n_examined.state }}"
      rescue:
        - name: Note the failure
          ansible.builtin.set_fact:
            __gemma3n_state: failed

    - name: Forget the network settings
      ansible.builtin.file:
        path: /run/gemma3n-setup/network.json
        state: absent
      changed_when: false
      failed_when: false
      timeout: 120

    - name: Judge the batch
      ansible.builtin.set_fact:
        __gemma3n_not_ready: >-
          {{ 100 * (ansible_play_batch | map('extract', hostvars, '__gemma3n_state') | reject('eq', 'passed')
                    | list | length) / ansible_play_batch | length }}

    - name: Fail a host that is not ready and waits for nothing
      when: __gemma3n_state == 'failed'
      ansible.builtin.fail:
        msg: Setup failed on this host, or left it not ready.

    - name: Stop while too many hosts wait for a reboot or a person
      when: __gemma3n_not_ready | float > gemma3n_max_fail_percentage | default(0) | float
      ansible.builtin.meta: end_play
