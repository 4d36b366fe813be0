---
xdna_repository: {}
xdna_dkms_packages: []
xdna_dkms_repository: {}
