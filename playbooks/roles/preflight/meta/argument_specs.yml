---
argument_specs:
  main:
    short_description: Check that an installation can be seen through, and download it
    options:
      preflight_package_sets:
        description: What will be installed, as M(gemma3n.setup.preflight) describes it.
        type: list
        elements: dict
        default: []
      preflight_opt_bytes:
        description: Space that is needed in /opt besides.
        type: int
        default: 0
