---
argument_specs:
  main:
    short_description: Install the NPU's firmware, and a DKMS driver where the kernel has none
    options:
      xdna_packages:
        description: The firmware packages.
        type: list
        elements: str
        required: true
      xdna_repository:
        description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
        type: dict
        default: {}
      xdna_dkms_packages:
        description: The DKMS driver and the running kernel's headers. Leave it empty for an in-tree driver.
        type: list
        elements: str
        default: []
      xdna_dkms_repository:
        description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
        type: dict
        default: {}
