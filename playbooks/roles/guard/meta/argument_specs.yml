---
argument_specs:
  main:
    short_description: Check the stack at each boot and after each package transaction, with root's copy of the tool
    options:
      guard_enabled:
        description: If false, the guard and its results are removed.
        type: bool
        default: true
      guard_package_manager:
        description: The package manager that gets the hook.
        type: str
        choices: [apt, pacman, dnf]
        default: apt
