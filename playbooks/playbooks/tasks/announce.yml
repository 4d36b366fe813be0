---
# So that an interrupted run can say which hosts it did not get to.
- name: Name the hosts  # noqa: run-once[task]
  run_once: true
  ansible.builtin.set_stats:
    data:
      gemma3n_hosts: "{{ ansible_play_hosts_all }}"
    aggregate: false
