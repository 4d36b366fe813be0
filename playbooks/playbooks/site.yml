---
- name: Set up Ryzen AI machines for Gemma 3n
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Plan and apply until nothing is left
      ansible.builtin.include_tasks: tasks/round.yml
