---
__memlock_in_systemd: "{{ 'infinity' if memlock_limit == 'unlimited' else memlock_limit ~ 'K' }}"
__memlock_for_manager: |
  # Managed by gemma3n-setup. XRT locks the NPU's buffers in memory.
  [Manager]
  DefaultLimitMEMLOCK={{ __memlock_in_systemd }}
__memlock_for_service: |
  # Managed by gemma3n-setup. XRT locks the NPU's buffers in memory.
  [Service]
  LimitMEMLOCK={{ __memlock_in_systemd }}
