---
packages_repository: {}
packages_upgrade: false
packages_reboot_marker: ""
