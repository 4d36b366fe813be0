"""A /proc, a /sys and an amdxdna in a folder, with processes that use the NPU and the iGPU."""

import ctypes
import errno
import fcntl
import json
import os
import shutil
import struct
import sys
from pathlib import Path

from gemma3n_setup.common import paths
from gemma3n_setup.common.activity import devices, processes
from tests.chips import GTT_BYTES, IGPU_ADDRESS, NPU_ADDRESS, STRIX_POINT
from tests.lab.sysfs import Sysfs
from tests.power_sensors import put, strix_metrics

NPU_NODE, GPU_NODE = "/dev/accel/accel0", "/dev/dri/renderD128"
STRANGER = 4242
_real_ioctl = fcntl.ioctl


def amdgpu_fdinfo(client, compute_ns=0, gtt_kib=2048, address=IGPU_ADDRESS):
    """Return what amdgpu_show_fdinfo prints, which leaves out an engine that has not run."""
    engine = f"drm-engine-compute:\t{compute_ns} ns\n" if compute_ns else ""
    return (
        f"pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t{client}\ndrm-pdev:\t{address}\npasid:\t32770\n"
        f"drm-memory-vram:\t1024 KiB\ndrm-memory-gtt: \t{gtt_kib} KiB\ndrm-memory-cpu: \t0 KiB\n{engine}"
    )


def amdxdna_fdinfo(client, mib=64):
    return (
        f"drm-driver:\tamdxdna_accel_driver\ndrm-client-id:\t{client}\ndrm-pdev:\t{NPU_ADDRESS}\n"
        f"amdxdna_accel_driver-heap-alloc:\t8 MiB\namdxdna_accel_driver-internal-alloc:\t{mib} MiB\n"
        f"amdxdna_accel_driver-external-alloc:\t0\ndrm-total-memory:\t{mib + 8} MiB\n"
    )


class BusyMachine:
    """All its state is in files, so that a test can change it under another process."""

    def __init__(self, root, chip=STRIX_POINT):
        self.root, self.proc, self.sysfs = root, root / "proc", Sysfs(root / "sys")
        if self.proc.exists():
            return
        self.sysfs.add_npu(chip, chip.firmware, iommu=True)
        self.sysfs.add_igpu(chip, True, GTT_BYTES)
        (root / "dev/accel").mkdir(parents=True)
        (root / "dev/accel/accel0").touch()
        (self.proc / "self/ns").mkdir(parents=True)
        (self.proc / "self/ns/pid").symlink_to("pid:[4026531836]")
        self.set_driver()

    def install(self, patch=setattr):
        patch(processes, "PROC", self.proc)
        patch(devices, "SYS", self.sysfs.root)
        patch(devices, "DEV", self.root / "dev")
        patch(fcntl, "ioctl", self.ioctl)
        patch(paths, "STATE", self.root / "state")
        patch(paths, "SERVICE_UNIT", self.root / "gemma3n-serve.service")
        patch(paths, "SERVICE_RUNTIME", self.root / "run")
        return self

    def command(self, *arguments):
        """Return the command line that runs the tool on this machine."""
        clone = Path(__file__).parents[1]
        start = (
            f"import pathlib, sys; sys.path += [{str(clone)!r}, {str(clone / 'src')!r}];"
            "from tests.busy_machine import BusyMachine; from gemma3n_setup.cli.main import main;"
            f"BusyMachine(pathlib.Path({str(self.root)!r})).install(); main()"
        )
        return [sys.executable, "-c", start, *map(str, arguments)]

    def install_service(self, state, *messages):
        """Install the service, with a systemctl and a journalctl. Return the folder of those."""
        (self.root / "gemma3n-serve.service").touch()
        entries = (
            json.dumps({"__REALTIME_TIMESTAMP": str(int(at * 1e6)), "MESSAGE": message})
            for at, message in messages
        )
        outputs = {
            "systemctl": f"NRestarts=2\nActiveState={state}\n",
            "journalctl": "\n".join(entries),
        }
        (folder := self.root / "bin").mkdir(exist_ok=True)
        for name, output in outputs.items():
            (folder / f"{name}.out").write_text(output)
            (folder / name).write_text('#!/bin/sh\nexec cat "$0.out"\n')
            (folder / name).chmod(0o755)
        return folder

    def _replace(self, path, text):
        (self.root / "partial").write_text(text)
        (self.root / "partial").replace(path)

    def start(self, pid, name="flm", parent=1, uid=None, unit="session-2.scope", state="S"):
        """Add a process. A stranger's descriptors are closed to us."""
        folder = self.proc / str(pid)
        uid = os.geteuid() if uid is None else uid
        (folder / "fdinfo").mkdir(parents=True)
        if uid != STRANGER:
            (folder / "fd").mkdir()
            (folder / "fd/0").symlink_to("/dev/null")
        (folder / "comm").write_text(f"{name}\n")
        (folder / "stat").write_text(f"{pid} ({name}) {state} {parent} {pid} {pid} 0 -1\n")
        (folder / "status").write_text(f"Name:\tx\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n")
        (folder / "cgroup").write_text(f"0::/system.slice/{unit}\n")

    def end(self, pid):
        shutil.rmtree(self.proc / str(pid))

    def hold(self, pid, node, fdinfo="pos:\t0\n", descriptor=5):
        self._replace(self.proc / f"{pid}/fdinfo/{descriptor}", fdinfo)
        link = self.proc / f"{pid}/fd/{descriptor}"
        if not link.is_symlink():
            link.symlink_to(node)

    def set_metrics(self, watts, *more):
        put(self.sysfs.root, "gpu_metrics", strix_metrics(watts, *more))

    def set_igpu(self, **attributes):
        self.sysfs.put(f"bus/pci/devices/{IGPU_ADDRESS}", **attributes)

    def set_driver(self, *contexts, interface=(0, 10), sensors=None, has_arrays=True):
        """Give the NPU these contexts, each (pid, id, completions), and sensors (mW, loads)."""
        self._replace(
            self.root / "driver.json", json.dumps([contexts, interface, sensors, has_arrays])
        )

    @property
    def queries(self):
        log = self.root / "queries"
        return log.read_text().splitlines() if log.exists() else []

    def ioctl(self, descriptor, request, argument=0, *rest):
        if request >> 8 & 0xFF != ord("d"):
            return _real_ioctl(descriptor, request, argument, *rest)
        contexts, interface, sensors, has_arrays = json.loads(
            (self.root / "driver.json").read_text()
        )
        number, parameter = request & 0xFF, struct.unpack_from("<I", argument)[0]
        with (self.root / "queries").open("a") as log:
            log.write(f"{number:#x} {parameter}\n")
        entries = b"".join(
            struct.pack("<IIIIq5Q", number, 0, 8, 0, pid, done + 1, done, 0, 0, 0)
            for pid, number, done in contexts
        )
        if number == 0:
            return struct.pack("<3i52x", *interface, 0)
        if number == 0x4A and has_arrays:
            _, size, _, _, address = struct.unpack("<IIIIQ", argument)
            if parameter == 6:
                entries = ctypes.string_at(address, 8) + struct.pack("<3Q", 96 << 20, 0, 0)
            ctypes.memmove(address, entries, len(entries))
            return struct.pack("<IIIIQ", parameter, size, len(entries) // size, 0, address)
        if number != 0x47:
            raise OSError(errno.EINVAL, "Invalid argument")
        _, room, address = struct.unpack("<IIQ", argument)
        if parameter == 4:
            if sensors is None:
                raise OSError(errno.ENODEV, "No such device")
            values = [(sensors[0], -3, 0), *((load, 0, 1) for load in sensors[1])]
            entries = b"".join(
                struct.pack("<64sIIII64s16sbB6x", b"label", value, 0, 0, 0, b"", b"%", *kind)
                for value, *kind in values
            )
        ctypes.memmove(address, entries, len(entries))
        return struct.pack("<IIQ", parameter, room - len(entries), address)
