---
xrt_repository: {}
