"""Many machines at once: the Ansible run over an inventory, and what its results add up to."""
