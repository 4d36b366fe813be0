"""Holds the documentation of the action plugin of the same name."""

DOCUMENTATION = """
module: kit
short_description: Bring an offline kit from the controller to a host
description:
  - Keeps root's own copy in /opt/gemma3n-setup/kit, and checks each file there against the
    manifest. Only what the host lacks is sent. The copy never counts as a change.
  - The controller needs the gemma3n-setup Python package that made the kit.
author: The gemma3n-setup developers
options:
  folder: {description: The kit on the controller., type: path, required: true}
  state:
    description: V(fitting) sends nothing, and fails unless the kit can set up the host.
    type: str
    choices: [fitting, present, absent]
    required: true
  snapshot:
    description: For V(fitting), the snapshot that M(gemma3n.setup.plan) returned.
    type: str
    default: ""
"""

EXAMPLES = """
- name: Send the kit
  gemma3n.setup.kit:
    folder: /srv/kit
    state: present
"""
