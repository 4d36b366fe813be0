"""Kills every process of a setup, dpkg included, at a chosen moment."""

import shlex

# A moment inside each step, in order, with a command that succeeds for root once it has come.
MOMENTS = {
    "environment": "ls /opt/gemma3n-setup/copies/*/.env.partial/new/lib/*/site-packages/ansible",
    "preflight": "ls /etc/apt/sources.list.d/gemma3n-setup-debian-backports.sources",
    "runtime": "ls /opt/gemma3n-setup/runtime/.*.downloads/*.conda",
    "kernel-unpacking": "ls /usr/lib/modules/7.*/kernel/drivers",
    "kernel-initramfs": "ls /boot/initrd.img-7.*.new",
    "xdna": "ls /usr/lib/firmware/amdgpu/*.dpkg-new",
    "xrt": "ls /var/lib/dpkg/info/libxrt2*.list",
    "vulkan": "ls /var/lib/dpkg/info/libvulkan1*.list",
    "memlock": "ls /etc/systemd/user.conf.d/99-gemma3n-setup.conf",
    "access": "getent group render | grep lab",
    "tuning": "ls /etc/modprobe.d/ttm.conf",
    "npu_kernel": "ls -a /opt/gemma3n-setup | grep npu-kernel",
    "guard": "ls /etc/apt/apt.conf.d/99gemma3n-setup-guard",
    "boot_trial": "ls /etc/systemd/system/gemma3n-setup-boot-trial.service",
    "rocm": "ls /etc/ld.so.conf.d/zz-gemma3n-setup-rocm.conf",
    "hsa_override": "grep gemma3n-setup /etc/environment",
}
# Setup runs as a service, whose control group holds even the children that start a new session.
KILL = """
sudo systemd-run --quiet --unit=victim --uid=lab --same-dir -E PIP_CERT=$PIP_CERT -E SSL_CERT_FILE=$PIP_CERT \
    ./gemma3n-setup setup --yes {arguments}
pid=$(systemctl show --value --property=MainPID victim)
sudo sh -c {watch} sh $pid || {{ sudo journalctl --no-pager --unit=victim; exit 1; }}
while systemctl --quiet is-active victim; do sleep 0.1; done
[ $(systemctl show --value --property=Result victim) = signal ]
sudo systemctl reset-failed victim
"""
WATCH = """
until ({moment}) >/dev/null 2>&1; do kill -0 $1 || exit 1; sleep 0.05; done
systemctl kill --signal=KILL victim || true
"""


def kill_setup(machine, moment, arguments):
    """Start setup, and kill it at that moment. Fail if setup ends sooner."""
    watch = shlex.quote(WATCH.format(moment=MOMENTS[moment]))
    machine.ssh(KILL.format(arguments=arguments, watch=watch))
