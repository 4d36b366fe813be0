---
argument_specs:
  main:
    short_description: Remove the copy of gemma3n-setup and the runtimes that an update has replaced
    options: {}
