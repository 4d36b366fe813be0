---
argument_specs:
  main:
    short_description: Install XRT, its XDNA plugin and pyxrt
    options:
      xrt_packages:
        description: The XRT packages.
        type: list
        elements: str
        required: true
      xrt_repository:
        description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
        type: dict
        default: {}
