---
argument_specs:
  main:
    short_description: Give a user ~/npu-iron, with AMD's compiler and an example
    options:
      iron_user:
        description: Whose folder it is. Nothing of the compiler runs as root.
        type: str
        required: true
      iron_wheels:
        description: A folder or a page that has the compiler's wheels. The default is their makers'.
        type: str
        default: ""
      iron_packages:
        description: XRT's headers.
        type: list
        elements: str
        default: []
      iron_repository:
        description: Where they come from, as for the packages role.
        type: dict
        default: {}
