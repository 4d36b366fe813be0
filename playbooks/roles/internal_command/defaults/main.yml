---
internal_command_input: {}
