---
service_enabled: true
service_user: ""
service_arguments: [--model=/var/lib/gemma3n-setup/models/model.gguf]
service_memlock: infinity
service_restart: false
service_loopback_only: false
service_environment: {}
