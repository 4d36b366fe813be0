---
# What gemma3n-setup setup runs. That command is the tool on the host, and does its own rebooting.
- name: Set up this machine for Gemma 3n
  hosts: all
  gather_facts: false
  tasks:
    - name: Plan and apply until nothing is left
      ansible.builtin.include_tasks: tasks/round.yml
