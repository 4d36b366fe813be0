---
argument_specs:
  main:
    short_description: Install ROCm's user space, never its kernel driver
    options:
      rocm_packages:
        description: The ROCm packages.
        type: list
        elements: str
        required: true
      rocm_repository:
        description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
        type: dict
        default: {}
      rocm_prefix:
        description: The folder that they install into.
        type: path
        required: true
