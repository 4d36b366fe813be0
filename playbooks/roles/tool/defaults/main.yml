---
tool_packages: []
tool_profile: default
