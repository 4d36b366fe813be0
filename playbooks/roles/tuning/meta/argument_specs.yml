---
argument_specs:
  main:
    short_description: Set the iGPU's memory ceiling and the power modes. An empty value takes a boot setting back
    options:
      tuning_gtt_pages:
        description: The TTM limit in pages of 4 KiB. 0 removes /etc/modprobe.d/ttm.conf, and -1 leaves it alone.
        type: int
        default: -1
      tuning_npu_mode:
        description: The NPU's power mode, now and at each boot.
        type: str
        choices: ["", default, powersaver, balanced, performance, turbo]
        default: ""
      tuning_npu_address:
        description: The NPU's PCI address.
        type: str
        default: ""
      tuning_daemon_profile:
        description: A profile for power-profiles-daemon, which remembers it.
        type: str
        choices: ["", power-saver, balanced, performance]
        default: ""
      tuning_firmware_profile:
        description: The firmware's platform_profile, now and at each boot, where no daemon owns it.
        type: str
        choices: ["", low-power, quiet, balanced, performance]
        default: ""
