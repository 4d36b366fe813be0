---
argument_specs:
  main:
    short_description: Raise the locked-memory limit for logins, the systemd user manager and services
    options:
      memlock_limit:
        description: A number of KiB, or unlimited.
        type: str
        default: unlimited
      memlock_users:
        description: Users who get the limit even if one of their groups has a lower one.
        type: list
        elements: str
        default: []
