---
rocm_repository: {}
