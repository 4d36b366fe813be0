---
guard_enabled: true
guard_package_manager: apt
