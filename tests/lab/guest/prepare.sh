#!/bin/sh
# usage: prepare.sh ROOT PUBLIC_KEY_FILE
# Gives a new root its owner: an ordinary user who may use sudo and is in no device group.
set -eu
root=$1
chroot "$root" useradd --create-home --shell /bin/bash lab
install -D -m 644 "$2" "$root/etc/ssh/lab_keys"
echo 'lab ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/lab"
printf '%s\n' 'AuthorizedKeysFile /etc/ssh/lab_keys' 'PasswordAuthentication no' \
    >"$root/etc/ssh/sshd_config.d/lab.conf"
echo ryzen >"$root/etc/hostname"
echo '127.0.0.1 localhost ryzen' >"$root/etc/hosts"

# A container shares the host's network and clock, and must manage neither.
chroot "$root" systemctl --quiet mask networking systemd-timesyncd ssh.socket \
    apt-daily.timer apt-daily-upgrade.timer
mkdir -p "$root/etc/systemd/system-generators"
ln -s /dev/null "$root/etc/systemd/system-generators/systemd-ssh-generator"
