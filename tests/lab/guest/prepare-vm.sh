#!/bin/sh
# Runs inside a lab root, and makes it fit to boot under QEMU.
set -eu
apt-get update
apt-get install -y grub-pc-bin grub2-common

echo 'LABEL=lab / ext4 defaults 0 0' >/etc/fstab
cat >/etc/systemd/network/lab.network <<'END'
[Match]
Name=e*
[Network]
Address=10.0.2.15/24
Gateway=10.0.2.2
END

# The simulated device has no PASID. In its place the driver can use memory set aside at boot.
cat >/etc/default/grub <<'END'
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_CMDLINE_LINUX='console=ttyS0 quiet mitigations=off cryptomgr.notests memmap=256M\$0x50000000'
END
cat >/etc/systemd/system/lab-carveout.service <<'END'
[Unit]
ConditionKernelVersion=>=7.3
Before=ssh.service
[Service]
Type=oneshot
ExecStart=sh -c 'modprobe amdxdna; echo 0x10000000@0x50000000 | tee /sys/kernel/debug/accel/*/carveout'
SuccessExitStatus=1
[Install]
WantedBy=multi-user.target
END
systemctl enable systemd-networkd lab-carveout
systemctl mask systemd-networkd-wait-online

mkdir -p /boot/grub
cp -r /usr/lib/grub/i386-pc /boot/grub/
grub-mkimage --format=i386-pc --prefix='(hd0,msdos1)/boot/grub' --output=/boot/grub/core.img \
    biosdisk part_msdos ext2
# For the first boot. Installing a kernel then runs update-grub, as on any machine.
printf '%s\n' 'linux /vmlinuz root=LABEL=lab console=ttyS0 quiet mitigations=off' \
    'initrd /initrd.img' boot >/boot/grub/grub.cfg
