---
- name: Examine the machine
  gemma3n.setup.plan:
    profile: "{{ gemma3n_profile | default(omit) }}"
    add_ons: "{{ gemma3n_add_ons | default(omit) }}"
    users: "{{ gemma3n_users | default(omit) }}"
    npu_kernel: "{{ gemma3n_npu_kernel | default(omit) }}"
    retry: "{{ __gemma3n_retry | default(gemma3n_retry | default(false)) }}"
    only: "{{ gemma3n_only | default(__gemma3n_only) | default(omit) }}"
    skip: "{{ ansible_skip_tags }}"
    given_up: "{{ gemma3n_given_up | default([]) + __gemma3n_given_up | default([]) }}"
    goal: "{{ __gemma3n_goal | default(omit) }}"
    report: "{{ __gemma3n_report }}"
  timeout: "{{ gemma3n_timeout | default(120 if __gemma3n_report == 'quick' else 600) }}"
  register: __gemma3n_examined
