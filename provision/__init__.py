"""Changing a machine: the planner, the way to root, and the Ansible run."""
