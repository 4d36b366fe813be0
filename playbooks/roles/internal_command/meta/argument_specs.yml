---
argument_specs:
  main:
    short_description: Run one of gemma3n-setup's own installers, for another role
    options:
      internal_command_title:
        description: The task's name.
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
