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

# Only the doctor has a goal, and it has no use for a kit.
- name: Check that the kit fits the machine
  when: gemma3n_kit | default('') | length > 0 and __gemma3n_goal is not defined and __gemma3n_report == 'quick'
  gemma3n.setup.kit:
    folder: "{{ gemma3n_kit }}"
    state: fitting
    snapshot: "{{ __gemma3n_examined.snapshot }}"

- name: Remove the copy of the kit, once no step is left
  when:
    - gemma3n_kit | default('') | length > 0 and __gemma3n_goal is not defined
    - __gemma3n_report == 'full' and __gemma3n_examined.plan.steps | length == 0
  gemma3n.setup.kit:
    folder: "{{ gemma3n_kit }}"
    state: absent
