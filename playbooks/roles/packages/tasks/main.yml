---
- name: Refresh the package lists
  gemma3n.setup.apt_source:
  register: __packages_lists

- name: Install what checks a repository's key
  when:
    - packages_repository.key_url | default('') | length > 0
    - __packages_lists is not changed
  ansible.builtin.apt:
    name: [ca-certificates, gpg]
    install_recommends: false
    fail_on_autoremove: true
    lock_timeout: 600

- name: Add the repository {{ packages_repository.name | default('') }}
  when: packages_repository | length > 0
  gemma3n.setup.apt_source:
    repository: "{{ packages_repository }}"
    packages: "{{ packages_names }}"
  register: __packages_source

- name: Install {{ packages_names | join(', ') }}
  # Check mode fetches no list and adds no repository, so apt could not find the packages.
  when: not (ansible_check_mode and (__packages_lists is changed or __packages_source is changed))
  ansible.builtin.apt:
    name: "{{ packages_names }}"
    state: "{{ 'latest' if packages_upgrade else 'present' }}"
    default_release: "{{ __packages_source.target_release | default(omit, true) }}"
    install_recommends: false
    fail_on_autoremove: true
    lock_timeout: 600
  register: __packages_installed

- name: Note that a reboot is needed  # noqa: no-handler (the next plan must see it)
  when: packages_reboot_marker | length > 0 and __packages_installed is changed
  ansible.builtin.command:
    argv: [install, -D, --mode=644, /dev/null, "/run/gemma3n-setup/reboot-required/{{ packages_reboot_marker }}"]
    creates: /run/gemma3n-setup/reboot-required/{{ packages_reboot_marker }}
