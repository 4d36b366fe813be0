---
kernel_repository: {}
kernel_keep_packages: []
