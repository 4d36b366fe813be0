---
argument_specs:
  main:
    short_description: Install FastFlowLM's portable release, and get one of its models as a user
    options:
      fastflowlm_user:
        description: Who gets the model, in their own folder for FastFlowLM.
        type: str
        required: true
      fastflowlm_model:
        description: A tag that flm list shows.
        type: str
        default: "gemma4-it:e2b"
      fastflowlm_install:
        description: False leaves the flm that is here, and only gets the model.
        type: bool
        default: true
      fastflowlm_packages:
        description: The libraries that the release needs.
        type: list
        elements: str
        default: []
      fastflowlm_repository:
        description: Where they come from, as for the packages role.
        type: dict
        default: {}
      fastflowlm_downloads:
        description: A profile's table of downloads, to take the release from somewhere else.
        type: dict
        default: {}
