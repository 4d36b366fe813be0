---
argument_specs:
  main:
    short_description: Install the controller's own gemma3n-setup under /opt/gemma3n-setup
    options:
      tool_packages:
        description: What brings Python's venv module, such as python3-venv.
        type: list
        elements: str
        default: []
      tool_profile:
        description: The profile whose network settings hold on the host, as for M(gemma3n.setup.plan).
        type: raw
        default: default
      tool_force_update:
        description: Replace a newer copy, and do not prove an update before it is used.
        type: bool
        default: false
