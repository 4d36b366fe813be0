---
argument_specs:
  main:
    short_description: Let users open the NPU and the iGPU
    options:
      access_users:
        description: Existing users who will run models.
        type: list
        elements: str
        required: true
