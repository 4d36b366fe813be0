---
argument_specs:
  main:
    short_description: Install a kernel that can drive the NPU, beside the running one
    options:
      kernel_packages:
        description: The kernel packages.
        type: list
        elements: str
        required: true
      kernel_repository:
        description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
        type: dict
        default: {}
      kernel_keep_packages:
        description: Installed kernel packages that apt autoremove must leave alone.
        type: list
        elements: str
        default: []
      kernel_boot_loader:
        description: Whose default stays on the running kernel until the boot_trial role lifts it.
        type: str
        choices: [grub, systemd-boot, none]
        default: none
