---
vulkan_repository: {}
