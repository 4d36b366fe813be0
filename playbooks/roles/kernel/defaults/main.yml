---
kernel_repository: {}
kernel_keep_packages: []
kernel_boot_loader: none
