---
__memlock_drop_ins:
  - {folder: /etc/systemd/system.conf.d, section: Manager, key: DefaultLimitMEMLOCK}
  # Desktop terminals are children of the user manager, and limits.d may not reach them.
  - {folder: /etc/systemd/system/user@.service.d, section: Service, key: LimitMEMLOCK}
  - {folder: /etc/systemd/user.conf.d, section: Manager, key: DefaultLimitMEMLOCK}
