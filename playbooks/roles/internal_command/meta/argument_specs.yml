---
argument_specs:
  main:
    short_description: Run one of gemma3n-setup's own installers, for the add-ons' roles
    options:
      internal_command_title:
        description: What it installs, for the task's name.
        type: str
        required: true
      internal_command_arguments:
        description: The words after "internal". In check mode, --check is added.
        type: list
        elements: str
        required: true
      internal_command_input:
        description: What it reads as JSON. This is never logged.
        type: raw
        default: {}
