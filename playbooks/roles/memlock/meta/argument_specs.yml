---
argument_specs:
  main:
    short_description: Raise the locked-memory limit for logins, the systemd user manager and services
    options:
      memlock_limit:
        description: A number of KiB, or unlimited.
        type: str
        default: unlimited
