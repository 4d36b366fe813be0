"""Boots a Debian 13 container that looks like a Ryzen AI laptop to the programs inside it."""

import os
import re
import shutil
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

from gemma3n_setup.profiles.downloads import downloads
from gemma3n_setup.provision.installers.npu_model import HUB
from tests.chips import GTT_BYTES, IGPU_LOCATION_ID
from tests.lab.cgroups import Cgroup
from tests.lab.disk import HERE, Disk, apt_cache, debian_with_grub
from tests.lab.grub import kernel_to_boot
from tests.lab.host import LAB_DIR
from tests.lab.igpu import ENVIRONMENT
from tests.lab.login import Login, equip
from tests.lab.parts import parts
from tests.lab.sysfs import TREES, Sysfs
from tests.local_server import DEAD_MIRROR

REBOOT_STATUS = 133  # how systemd-nspawn --keep-unit says that the container asked for a reboot
# sudo and systemd drop GEMMA3N_MIRROR, so the downloads' own hosts lead to this machine too.
ADDRESSES = [HUB, *(address for one in downloads().values() for address in one.addresses)]
DOWNLOAD_HOSTS = sorted({urlsplit(address).hostname for address in ADDRESSES})
FIRMWARE_FOLDERS = ("firmware/updates", "firmware")
THIS_BOOT, HIBERNATED = "/run/gemma3n-setup", "/lab/hibernated"
WAIT_FOR_THE_TRIAL = "while systemctl list-jobs | grep -q setup-boot-trial; do sleep 0.2; done"
HARDWARE_UNIT = """\
[Unit]
DefaultDependencies=no
Before=sysinit.target
[Service]
Type=oneshot
ExecStart=/bin/sh -e /lab/state/hardware.sh
"""


class Machine(Login):
    """A lab machine, which runs for the length of a `with` block.

    To get another machine on the same disk, change `chip`, `cmdline`, `has_firewall` or
    `is_container`, and reboot.
    """

    def __init__(self, chip, copy_of=None, same_boot=False, is_container=False):
        """Make a fresh machine, or a copy of one that has stopped.

        With `same_boot`, the copy of a hibernated machine goes on as if it had never stopped.
        """
        super().__init__()
        self.chip, self.cmdline = chip, "root=/dev/nvme0n1p2 ro quiet"
        self.has_firewall, self._npu_fault = False, ""
        self.is_container = is_container
        # Without this, apt finds none of the packages that other lab machines have fetched.
        self.shares_apt_cache = True
        self._next_kernel = copy_of.kernel if same_boot else None
        self._is_waking = same_boot
        self.disk = Disk(copy_of.disk.layers if copy_of else debian_with_grub())
        self.state = self.disk.folder / "state"
        self.parts = parts()
        self._cgroup = Cgroup(f"gemma3n-lab-{self.disk.folder.name}")
        self._container = self._supervisor = None
        self.disk.write(
            "/etc/ssh/sshd_config.d/port.conf", f"ListenAddress 127.0.0.1:{self.port}\n"
        )
        if not copy_of:
            self._install_simulator()
            equip(self.disk)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._cgroup.remove()
        self.disk.remove()

    def start(self):
        self._boot()
        self._supervisor = threading.Thread(target=self._boot_again_on_request, daemon=True)
        self._supervisor.start()
        self.wait_for_boot(60)

    def stop(self):
        if self._container:
            self._container.terminate()
            self._supervisor.join(60)
            self._container = None

    def hibernate(self):
        """Stop, and keep what setup has noted about this boot for a `same_boot` copy."""
        self.ssh(
            f"sudo rm -rf {HIBERNATED}; [ ! -e {THIS_BOOT} ] || sudo cp -a {THIS_BOOT} {HIBERNATED}"
        )
        self.stop()

    def reboot_into(self, series):
        """Reboot, and pick the Linux kernel whose release begins so, as a person does in the menu."""
        (image,) = self.disk.root.glob(f"boot/vmlinuz-{series}*")
        self._next_kernel = image.name.removeprefix("vmlinuz-")
        self.reboot()

    def wait_for_boot(self, seconds, after=""):
        """Wait for a login, and then until a Linux kernel on trial has been made the default."""
        super().wait_for_boot(seconds, after)
        self.ssh(WAIT_FOR_THE_TRIAL, check=False)  # setup may reboot again meanwhile

    def set_npu_fault(self, fault):
        """Give the NPU one of the faults that shims/npu.c lists. "" makes it healthy again."""
        self._npu_fault = fault  # it outlasts a reboot
        (self.state / "npu-fault").write_text(fault)

    def set_npu_asleep(self, is_asleep):
        """Show the NPU as suspended or active. The lab's NPU never changes that by itself."""
        Sysfs(self.state / "sys").set_npu_asleep(is_asleep)

    def _install_simulator(self):
        layer = (HERE / "shims/vulkan_layer.json").read_text()
        self.disk.write("/etc/vulkan/implicit_layer.d/lab.json", layer)
        self.disk.write("/etc/hosts", f"127.0.0.1 localhost ryzen {' '.join(DOWNLOAD_HOSTS)}\n")
        self.disk.write("/etc/ld.so.preload", "/lab/parts/machine.so\n")
        self.disk.write("/etc/environment", f"{ENVIRONMENT}GEMMA3N_MIRROR={DEAD_MIRROR}\n")
        self.disk.write("/usr/lib/systemd/system/lab-hardware.service", HARDWARE_UNIT)
        wanted = self.disk.root / "usr/lib/systemd/system/sysinit.target.wants/lab-hardware.service"
        wanted.symlink_to("../lab-hardware.service")

    def _boot_again_on_request(self):
        while self._container.wait() == REBOOT_STATUS:
            self._boot()

    def _boot(self):
        self._power_on()
        shaders = LAB_DIR / "shaders"
        shaders.mkdir(exist_ok=True)
        shaders.chmod(0o777)
        command = [
            *self._cgroup.command_prefix(),
            *("unshare", "--mount", "systemd-nspawn", "--boot", "--register=no", "--keep-unit"),
            *("--console=passive", "--link-journal=no", f"--directory={self.disk.root}"),
            *(f"--bind-ro={self.state}/sys/{tree}:/sys/{tree}" for tree in TREES),
            f"--bind={self.state}/sys/firmware:/sys/firmware",
            "--bind-ro=/sys/devices/system",
            f"--bind-ro={self.state}:/lab/state",
            f"--bind-ro={self.parts}:/lab/parts",
            f"--bind={shaders}:/lab/shaders",
            *([f"--bind={apt_cache()}:/var/cache/apt/archives"] if self.shares_apt_cache else []),
            f"--bind={self.state}/apt-lock:/var/cache/apt/archives/lock",  # each machine's own
        ]
        with (self.disk.folder / "console.log").open("a") as log:
            self._container = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _loaded_firmware(self, release):
        """Return the version of the NPU firmware that the driver loads, or None if it cannot bind."""
        lib, chip = self.disk.root / "usr/lib", self.chip
        if not any(lib.glob(f"modules/{release}/**/amdxdna.ko*")):
            return None
        images = {"npu_7.sbin": chip.firmware, "npu.sbin": chip.old_firmware}
        folders = [lib / top / "amdnpu" / chip.firmware_folder for top in FIRMWARE_FOLDERS]
        found = (name for name in images if any((folder / name).exists() for folder in folders))
        return images.get(next(found, None))

    def _module_options(self):
        files = sorted(self.disk.root.glob("etc/modprobe.d/*.conf"))
        return "".join(file.read_text() for file in files)

    def _forces_command_lists(self):
        values = re.findall(r"(?m)^options amdxdna .*force_cmdlist=(\w)", self._module_options())
        return not values or values[-1] in "Yy1"

    def _gtt_bytes(self):
        pages = re.findall(r"(?m)^options ttm pages_limit=(\d+)", self._module_options())
        # The machine has its host's memory, and the kernel's default is half of that.
        default = min(GTT_BYTES, os.sysconf("SC_PHYS_PAGES") // 2 * 4096)
        return int(pages[-1]) * 4096 if pages else default

    def _power_on(self):
        """Do what the boot loader, the Linux kernel and udev would do with this disk."""
        self.kernel = self._next_kernel or kernel_to_boot(self.disk.root)
        chip, release = self.chip, self.kernel
        iommu = "amd_iommu=off" not in self.cmdline.split()
        firmware = self._loaded_firmware(release) if iommu else None
        shutil.rmtree(self.state, ignore_errors=True)
        sysfs = Sysfs(self.state / "sys")
        sysfs.add_npu(chip, firmware, iommu)
        sysfs.add_igpu(chip, iommu, self._gtt_bytes())
        sysfs.add_platform_profile()

        nodes = ["/dev/kfd", "/dev/dri/renderD128", *(["/dev/accel/accel0"] if firmware else [])]
        script = [
            *(f"install -D -m 660 -g render /dev/null {node}" for node in nodes),
            "truncate -s 256M /dev/kfd /dev/dri/renderD128",  # the ROCm runtime maps them
            *(f"mount --bind /lab/state/{name} /proc/{name}" for name in ("cmdline", "cpuinfo")),
        ]
        if not self.is_container:
            # systemd itself goes on knowing, from /run/host/container-manager.
            script.append("rm /run/systemd/container")
        if self._is_waking:
            script.append(f"[ ! -e {HIBERNATED} ] || cp -aT {HIBERNATED} {THIS_BOOT}")
        self._next_kernel, self._is_waking = None, False
        cpuinfo = Path("/proc/cpuinfo").read_text().replace(" hypervisor", "")
        files = {
            "kernel-release": release,
            "npu": f"{chip.architecture} {chip.columns} {firmware}",
            "igpu": f"{chip.igpu_device:x} {IGPU_LOCATION_ID >> 8:x} {chip.igpu_name}",
            "npu-fault": self._npu_fault,
            "apt-lock": "",
            "cmdline": self.cmdline,
            "cpuinfo": re.sub(r"(?m)(?<=^model name\t: ).*", chip.processor, cpuinfo),
            "hardware.sh": "\n".join(script),
        }
        if firmware and int(release.partition(".")[0]) >= 7:
            sysfs.add_npu_driver_parameter(self._forces_command_lists())
            if firmware == chip.old_firmware and self._forces_command_lists():
                files["npu-aborts"] = "legacy firmware takes no command lists"
        if self.is_container:
            files["container"] = ""
        if self.has_firewall:
            files["firewall"] = ""
        for name, text in files.items():
            (self.state / name).write_text(text + "\n")
