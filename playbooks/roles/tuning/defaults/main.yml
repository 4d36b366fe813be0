---
tuning_gtt_pages: -1
tuning_npu_mode: ""
tuning_npu_address: ""
tuning_daemon_profile: ""
tuning_firmware_profile: ""
