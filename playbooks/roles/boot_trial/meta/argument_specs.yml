---
argument_specs:
  main:
    short_description: Boot a kernel once, and make it the default only after it has come up
    options:
      boot_trial_kernel:
        description: Its release, as uname -r will print it.
        type: str
        required: true
      boot_trial_loader:
        description: With none, the kernel is only verified.
        type: str
        choices: [grub, systemd-boot, none]
        required: true
