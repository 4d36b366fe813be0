---
argument_specs:
  main:
    short_description: Install Mesa's RADV driver and the Vulkan tools
    options:
      vulkan_packages:
        description: The Mesa and Vulkan packages.
        type: list
        elements: str
        required: true
      vulkan_repository:
        description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
        type: dict
        default: {}
