---
- name: Install the libraries that FastFlowLM needs
  when: fastflowlm_packages | length > 0
  gemma3n.setup.packages:
    names: "{{ fastflowlm_packages }}"
    repository: "{{ fastflowlm_repository }}"

- name: Unpack FastFlowLM
  when: fastflowlm_install
  ansible.builtin.include_role:
    name: gemma3n.setup.internal_command
  vars:
    internal_command_title: Install FastFlowLM
    internal_command_arguments: [install-fastflowlm]
    internal_command_input: "{{ fastflowlm_downloads }}"

- name: Put flm on the PATH
  when: fastflowlm_install
  gemma3n.setup.files:
    files:
      - path: /usr/local/bin/flm
        content: "{{ lookup('ansible.builtin.file', 'flm', rstrip=false) }}"
        executable: true

- name: Get FastFlowLM's model
  ansible.builtin.include_role:
    name: gemma3n.setup.internal_command
  vars:
    internal_command_title: Get {{ fastflowlm_model }}
    internal_command_arguments:
      [as-user, --, "{{ fastflowlm_user }}", get FastFlowLM's model, obtain-npu-model, "{{ fastflowlm_model }}"]
