---
tool_packages: []
tool_profile: default
tool_force_update: false
