---
- name: Add the users to the render and video groups
  gemma3n.setup.memberships:
    users: "{{ access_users }}"
    groups: [render, video]

- name: Give the device nodes to the render group
  gemma3n.setup.files:
    files:
      - path: /etc/udev/rules.d/70-gemma3n-setup.rules
        content: |
          # Managed by gemma3n-setup.
          # No MODE: a group alone means 0660, and a distribution that opens these to everyone stays so.
          SUBSYSTEM=="accel", DRIVERS=="amdxdna", GROUP="render"
          SUBSYSTEM=="kfd", GROUP="render"
    refresh: [udev]
