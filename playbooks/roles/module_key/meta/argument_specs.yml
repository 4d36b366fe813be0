---
argument_specs:
  main:
    short_description: Prepare the enrolment of DKMS's signing key under Secure Boot
    options:
      module_key_packages:
        description: The packages that bring mokutil.
        type: list
        elements: str
        required: true
