---
argument_specs:
  main:
    short_description: Run gemma3n-setup serve as gemma3n-serve.service. It needs the runtime and model roles
    options:
      service_enabled:
        description: False stops and removes the service.
        type: bool
        default: true
      service_user:
        description: Who it runs as. Needed unless it is removed.
        type: str
        default: ""
      service_arguments:
        description: For gemma3n-setup serve.
        type: list
        elements: str
        default: [--model=/var/lib/gemma3n-setup/models/model.gguf]
      service_memlock:
        description: Bytes, or infinity.
        type: str
        default: infinity
      service_restart:
        description: Restart it even if its unit is unchanged.
        type: bool
        default: false
      service_loopback_only:
        description: Cut it off from every address but loopback.
        type: bool
        default: false
      service_environment:
        description: Further variables for it.
        type: dict
        default: {}
