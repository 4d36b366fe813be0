---
fastflowlm_model: "gemma4-it:e2b"
fastflowlm_install: true
fastflowlm_packages: []
fastflowlm_repository: {}
fastflowlm_downloads: {}
