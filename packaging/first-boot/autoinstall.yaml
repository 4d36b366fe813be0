#cloud-config
# Has Ubuntu's installer add gemma3n-setup, which then sets the machine up at its first boot.
# The installer itself runs another Linux kernel, so setup cannot run there.
# Change the user's name, the package's address and its SHA-256, and choose SETUP_REBOOT.
autoinstall:
  version: 1
  # Without this line, the installer erases a disk unasked. Give it the user that is named below.
  interactive-sections: [storage, identity]
  packages: [ca-certificates, curl]
  late-commands:
    - |
      set -eu
      address=https://files.example/gemma3n-setup.deb
      sha256=THE_SUM_THAT_THE_BUILD_PRINTED
      package=/root/gemma3n-setup.deb
      curtin in-target -- curl -fsSL --retry 5 --max-time 1800 -o $package "$address"
      echo "$sha256  /target$package" | sha256sum --check --strict
      curtin in-target -- env DEBIAN_FRONTEND=noninteractive apt-get install -y $package
      rm /target$package
    - |
      set -eu
      mkdir -p /target/etc/gemma3n-setup
      umask 077
      cat >/target/etc/gemma3n-setup/profile.toml <<'END'
      extends = "default"
      END
      cat >/target/etc/gemma3n-setup/first-boot.conf <<'END'
      SETUP_USER=owner
      SETUP_PROFILE=/etc/gemma3n-setup/profile.toml
      # "now" is your consent to two reboots at most, with nobody asked. "later" allows none.
      SETUP_REBOOT=later
      END
    - curtin in-target -- systemctl enable gemma3n-setup-first-boot.service
