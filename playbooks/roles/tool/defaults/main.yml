---
tool_packages: []
tool_profile: default
tool_allow_downgrade: false
