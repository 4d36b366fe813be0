---
preflight_package_sets: []
preflight_opt_bytes: 0
