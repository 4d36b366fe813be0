"""Holds the documentation of the action plugin of the same name."""

DOCUMENTATION = """
module: tool
short_description: Install the controller's own gemma3n-setup on a host
description:
  - Sends the contents of the controller's wheel to /opt/gemma3n-setup, unless the host has just
    those, and installs its hash-locked libraries there. The host needs Python's venv module.
  - Hands the profile's network settings to the collection's later tasks in a file under /run that
    only root can read. Ansible's own environment keyword would put them on a command line.
  - The controller needs the gemma3n-setup Python package.
author: The gemma3n-setup developers
options:
  profile:
    description: As for M(gemma3n.setup.plan), for its network settings and to prove an update.
    type: raw
  install:
    description: With V(false), only the network settings are handed over.
    type: bool
    default: true
  force_update:
    description: Replace a newer copy, and do not prove an update before it is used.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Install the tool through a proxy
  gemma3n.setup.tool:
    profile: {proxy: "http://proxy.example:3128"}
"""
