---
argument_specs:
  main:
    short_description: Set or take back HSA_OVERRIDE_GFX_VERSION in /etc/environment
    options:
      hsa_override_variable:
        description: The variable's name. With a KFD node's number appended, it affects that GPU alone.
        type: str
        default: HSA_OVERRIDE_GFX_VERSION
      hsa_override_value:
        description: A version such as 11.0.0, or an empty string to take the setting back.
        type: str
        required: true
