---
__guard_python: /opt/gemma3n-setup/env/bin/python
__guard_results: /var/lib/gemma3n-setup/guard
__guard_units: /etc/systemd/system
__guard_hook: /usr/local/libexec/gemma3n-setup-package-hook
__guard_login_script: /etc/profile.d/gemma3n-setup-guard.sh
__guard_hooked: "{{ guard_package_manager if guard_enabled | bool else '' }}"
