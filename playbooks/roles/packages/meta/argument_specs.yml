---
argument_specs:
  main:
    short_description: Install packages, from an extra apt repository if need be
    options:
      packages_names:
        description: The packages to install.
        type: list
        elements: str
        required: true
      packages_repository:
        description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
        type: dict
        default: {}
      packages_upgrade:
        description: Also bring the named packages to their newest version.
        type: bool
        default: false
      packages_reboot_marker:
        description: If anything is installed, note under this name that a reboot is needed.
        type: str
        default: ""
