#cloud-config
# Installs gemma3n-setup, and has it set this machine up once cloud-init has finished.
# Change the user's name, the package's address and its SHA-256, and choose SETUP_REBOOT.

users:
  - default
  - name: owner # add the keys or the password with which they log in
    shell: /bin/bash

package_update: true
packages: [ca-certificates, curl]

write_files:
  - path: /etc/gemma3n-setup/profile.toml
    permissions: "0600"
    content: |
      extends = "default"
  - path: /etc/gemma3n-setup/first-boot.conf
    permissions: "0600"
    content: |
      SETUP_USER=owner
      SETUP_PROFILE=/etc/gemma3n-setup/profile.toml
      # "now" is your consent to two reboots at most, with nobody asked. "later" allows none.
      SETUP_REBOOT=later

runcmd:
  - |
    set -eu
    address=https://files.example/gemma3n-setup.deb
    sha256=THE_SUM_THAT_THE_BUILD_PRINTED
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    curl -fsSL --retry 5 --max-time 1800 -o "$folder/package.deb" "$address"
    echo "$sha256  $folder/package.deb" | sha256sum --check --strict
    DEBIAN_FRONTEND=noninteractive apt-get install -y -o DPkg::Lock::Timeout=900 "$folder/package.deb"
    systemctl enable --now --no-block gemma3n-setup-first-boot.service
