---
lemonade_packages: ["lemonade-server"]
lemonade_repository: {}
lemonade_download: ""
lemonade_replacements: {}
