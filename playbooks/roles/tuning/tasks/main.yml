---
- name: Set the iGPU's memory ceiling
  when: tuning_gtt_pages | int >= 0
  gemma3n.setup.files:
    files:
      # amd-ttm's own file and line, so that its --set and --clear keep working.
      - path: /etc/modprobe.d/ttm.conf
        content: "{{ __tuning_ttm if tuning_gtt_pages | int else '' }}"
    refresh: [initramfs]
    reboot_marker: tuning

- name: Set the power modes
  gemma3n.setup.power:
    npu_mode: "{{ tuning_npu_mode }}"
    npu_address: "{{ tuning_npu_address }}"
    daemon_profile: "{{ tuning_daemon_profile }}"
    firmware_profile: "{{ tuning_firmware_profile }}"

- name: Keep the power modes across boots
  gemma3n.setup.files:
    files:
      - path: "{{ __tuning_unit }}"
        content: "{{ lookup('ansible.builtin.template', 'power.service.j2') if __tuning_at_boot else '' }}"
      - path: /etc/systemd/system/multi-user.target.wants/{{ __tuning_unit | basename }}
        link: "{{ __tuning_unit if __tuning_at_boot else '' }}"
    refresh: [systemd]
