---
__tuning_unit: /etc/systemd/system/gemma3n-setup-power.service
__tuning_at_boot: "{{ tuning_npu_mode not in ['', 'default'] or tuning_firmware_profile | length > 0 }}"
__tuning_ttm: |
  # Managed by gemma3n-setup.
  options ttm pages_limit={{ tuning_gtt_pages | int }}
