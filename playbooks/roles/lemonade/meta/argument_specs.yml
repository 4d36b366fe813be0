---
argument_specs:
  main:
    short_description: Install Lemonade's server, and have it use the flm on the PATH
    options:
      lemonade_models:
        description: The folder of FastFlowLM's models, which the service may then read.
        type: str
        required: true
      lemonade_packages:
        description: Lemonade, or else what its package file needs first.
        type: list
        elements: str
        default: ["lemonade-server"]
      lemonade_repository:
        description: Where they come from, as for the packages role.
        type: dict
        default: {}
      lemonade_download:
        description: The name of a pinned download that is Lemonade's package file, for apt.
        type: str
        default: ""
      lemonade_replacements:
        description: A profile's table of downloads, to take that file from somewhere else.
        type: dict
        default: {}
