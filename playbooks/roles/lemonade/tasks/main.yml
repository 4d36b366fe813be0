---
- name: Download Lemonade's package
  when: lemonade_download | length > 0
  ansible.builtin.include_role:
    name: gemma3n.setup.internal_command
  vars:
    internal_command_title: Fetch Lemonade's package
    internal_command_arguments: [fetch, "{{ lemonade_download }}", "{{ __lemonade_file }}"]
    internal_command_input: "{{ lemonade_replacements }}"

# Before the package, which starts the service.
- name: Tell Lemonade about FastFlowLM
  gemma3n.setup.files:
    files:
      - path: /etc/systemd/system/lemond.service.d/gemma3n-setup.conf
        content: "{{ lookup('ansible.builtin.template', 'lemond.conf.j2') }}"
      - path: /etc/gemma3n-setup/lemonade.json
        content: "{{ __lemonade_defaults | to_nice_json }}\n"
    refresh: [systemd]
  register: __lemonade_settings

- name: Install Lemonade, or what it needs
  when: lemonade_packages | length > 0
  gemma3n.setup.packages:
    names: "{{ lemonade_packages }}"
    repository: "{{ lemonade_repository }}"

- name: Install Lemonade's package file
  when: lemonade_download | length > 0
  gemma3n.setup.packages:
    names: [lemonade-server]
    file: "{{ __lemonade_file }}"

- name: Run Lemonade, now and at each boot
  gemma3n.setup.service:
    name: lemond
    packaged: true
    restart: "{{ __lemonade_settings is changed }}"
