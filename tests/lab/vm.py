"""Debian 13 under QEMU: its own kernel, GRUB and amdxdna, with a simulated PCI NPU and no iGPU."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.lab.disk import HERE, add_backports, scratch_disk
from tests.lab.host import run
from tests.lab.login import Login, equip

IMAGE_MIB, PARTITION_OFFSET = 8192, 1 << 20
BOOT_SECONDS = 600
# numpy needs x86-64-v2, and amdxdna refuses a processor that admits to a hypervisor.
PROCESSOR = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,-hypervisor"


def build_environments(disk):
    disk.execute("sh /source/guest/build-environments.sh", f"{HERE}:/source")


def make_image(image, furnish=build_environments):
    with scratch_disk() as disk:
        equip(disk)
        furnish(disk)
        disk.execute("sh /source/guest/prepare-vm.sh", f"{HERE}:/source")
        disk.write("/etc/resolv.conf", "nameserver 10.0.2.3\n")  # QEMU's own forwarder
        run("truncate", f"--size={IMAGE_MIB}M", image)
        run("sh", "-c", 'echo start=2048,type=83,bootable | sfdisk --quiet "$0"', image)
        layout = ("-L", "lab", "-E", f"offset={PARTITION_OFFSET}", "-d", disk.root)
        run("mkfs.ext4", "-q", *layout, image, f"{IMAGE_MIB - 1}M")
        # grub-install needs partition nodes, which not every host gives a loop device.
        with image.open("r+b") as raw:
            raw.write((disk.root / "boot/grub/i386-pc/boot.img").read_bytes()[:440])
            raw.seek(512)
            raw.write((disk.root / "boot/grub/core.img").read_bytes())


@contextmanager
def _running(command):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL) as child:
        try:
            yield child
        finally:
            child.terminate()


def on_image(image, request):
    """Run one debugfs request on a disk image that is not in use, and return its output."""
    return run("debugfs", "-w", "-R", request, f"{image}?offset={PARTITION_OFFSET}")


class Emulator:
    """Runs QEMU from a root of its own, with backports, since vfio-user needs QEMU 10.1."""

    def __init__(self, disk):
        add_backports(disk)
        disk.execute("apt-get install -y -t trixie-backports qemu-system-x86")
        self.disk, self.folder = disk, disk.folder / "vm"
        self.folder.mkdir()

    def copy(self, image, name):
        run("cp", "--sparse=always", image, self.folder / name)
        return self.folder / name

    def console(self):
        return (self.folder / "console.log").read_text(errors="replace")

    @contextmanager
    def boot(self, image, *options):
        """Boot a disk image, and yield a login to it and QEMU's process."""
        guest, socket = Login(), self.folder / "npu"
        socket.unlink(missing_ok=True)
        npu = {"driver": "vfio-user-pci", "socket": {"type": "unix", "path": "/vm/npu"}}
        network = f"user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:{guest.port}-:22"
        qemu = [
            *("qemu-system-x86_64", "-machine", "q35", "-cpu", PROCESSOR, "-smp", 2, "-m", "3G"),
            *("-accel", "tcg"),  # /dev/kvm may open and still not work
            *("-display", "none", "-vga", "none", "-serial", "file:/vm/console.log"),
            *("-drive", f"file=/vm/{image.name},format=raw,if=virtio,cache=unsafe"),
            *("-device", "amd-iommu", "-device", "virtio-rng-pci", "-device", json.dumps(npu)),
            *("-nic", network, *options),
        ]
        with _running([sys.executable, HERE / "pci_npu.py", socket]):
            while not socket.exists():
                time.sleep(0.1)
            inside = self.disk.command_prefix(f"{self.folder}:/vm")
            with _running([*inside, "--kill-signal=SIGKILL", *qemu]) as process:
                guest.wait_for_boot(BOOT_SECONDS)
                yield guest, process
