---
- name: Run the preflight role
  ansible.builtin.include_role:
    name: gemma3n.setup.preflight
  vars:
    preflight_package_sets: "{{ __gemma3n_round.variables.preflight_package_sets }}"
    preflight_opt_bytes: "{{ __gemma3n_round.variables.preflight_opt_bytes }}"

- name: Make the state folder
  when: __gemma3n_round.passwords_record | length > 0
  ansible.builtin.file:
    path: /var/lib/gemma3n-setup
    state: directory
    mode: "0755"

- name: Keep the mirrors' passwords, for root alone
  when: __gemma3n_round.passwords_record | length > 0
  ansible.builtin.copy:
    content: "{{ __gemma3n_round.passwords_record }}"
    dest: /var/lib/gemma3n-setup/passwords.json
    mode: "0600"
  no_log: true
  diff: false

- name: Remember the profile
  gemma3n.setup.records:
    write:
      profile.json: "{{ __gemma3n_round.profile_record }}"
    # An earlier profile's passwords go with it.
    remove: "{{ [] if __gemma3n_round.passwords_record else ['passwords.json'] }}"

- name: Install what AMD's compiler needs of Python
  when: gemma3n_kit | default('') | length > 0 and __gemma3n_round.variables.venv_from_kit | length > 0
  gemma3n.setup.packages:
    names: "{{ __gemma3n_round.variables.venv_from_kit }}"

- name: Run the steps that only add files of setup's own
  ansible.builtin.import_tasks: first_steps.yml

# A half-applied step can look done, so the next plan repeats whatever is listed here.
- name: Note the steps that are begun
  gemma3n.setup.records:
    write:
      unfinished.json: "{{ __gemma3n_round.begun_record }}"
  changed_when: false

- name: Run the other steps
  ansible.builtin.import_tasks: steps.yml

# Those are the interrupted steps that this run's limit left out.
- name: Note which steps are still unfinished
  gemma3n.setup.records:
    write: "{{ {'unfinished.json': __gemma3n_round.owed_record} if __gemma3n_round.owed_record else {} }}"
    remove: "{{ [] if __gemma3n_round.owed_record else ['unfinished.json'] }}"
  changed_when: false
