---
- name: Examine the machine and plan
  gemma3n.setup.plan:
    profile: "{{ gemma3n_profile | default(omit) }}"
    add_ons: "{{ gemma3n_add_ons | default(omit) }}"
    users: "{{ gemma3n_users | default(omit) }}"
    npu_kernel: "{{ gemma3n_npu_kernel | default(omit) }}"
    retry: "{{ __gemma3n_retry | default(gemma3n_retry | default(false)) }}"
    only: "{{ gemma3n_only | default(__gemma3n_only) | default(omit) }}"
    skip: "{{ ansible_skip_tags }}"
    given_up: "{{ gemma3n_given_up | default([]) + __gemma3n_given_up | default([]) }}"
    ready_made_failure: "{{ __gemma3n_ready_made_failure | default(omit) }}"
    will_reboot: "{{ gemma3n_reboot | default('later') == 'now' }}"
    applied: "{{ __gemma3n_round.applied | default([]) }}"
  register: __gemma3n_round

- name: Apply the plan
  when: __gemma3n_round.roles | length > 0 and __gemma3n_round.optional_step | length == 0
  ansible.builtin.include_tasks: apply.yml

- name: Apply an optional step
  when: __gemma3n_round.optional_step | length > 0
  block:
    - name: Apply the plan
      ansible.builtin.include_tasks: apply.yml
  rescue:
    - name: Go on without the optional step
      ansible.builtin.set_fact:
        __gemma3n_given_up: "{{ __gemma3n_given_up | default([]) + [__gemma3n_round.optional_step] }}"

# A step runs at most once, so this ends.
- name: Look again
  when: __gemma3n_round.roles | length > 0 and not ansible_check_mode
  ansible.builtin.include_tasks: round.yml
