---
iron_wheels: ""
iron_packages: []
iron_repository: {}
