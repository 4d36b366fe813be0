"""Writes the parts of /sys that show a Ryzen AI chip."""

import os

from tests.chips import CARVE_OUT_BYTES, GTT_BYTES, IGPU_ADDRESS, NPU_ADDRESS
from tests.power_sensors import phoenix_metrics, strix_metrics

TREES = ("class", "bus", "devices", "dev", "module")
KFD_GPU_ID = 4242  # as in shims/kfd.c
SOCKET_WATTS = 15


class Sysfs:
    def __init__(self, root):
        self.root = root
        for folder in (*TREES, "devices/system", "dev/char", "dev/block", "bus/pci/devices"):
            (root / folder).mkdir(parents=True, exist_ok=True)

    def put(self, folder, **attributes):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in attributes.items():
            (self.root / folder / name).write_text(f"{value}\n")

    def link(self, path, target):
        link = self.root / path
        self.put(target)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(self.root / target, link.parent))

    def pci_device(self, address, ids, driver, iommu_group):
        vendor, device, revision, pci_class = ids
        folder = f"devices/pci0000:00/0000:00:08.1/{address}"
        uevent = [f"PCI_ID={vendor:04X}:{device:04X}", f"PCI_SLOT_NAME={address}"]
        numbers = {"vendor": f"{vendor:#06x}", "device": f"{device:#06x}"}
        self.put(folder, **numbers, **{f"subsystem_{key}": value for key, value in numbers.items()})
        self.put(folder, revision=f"{revision:#04x}", **{"class": f"{pci_class:#08x}"})
        self.link(f"{folder}/subsystem", "bus/pci")
        self.link(f"bus/pci/devices/{address}", folder)
        if iommu_group is not None:
            self.link(f"{folder}/iommu_group", f"devices/iommu_groups/{iommu_group}")
        if driver:
            uevent.append(f"DRIVER={driver}")
            self.link(f"{folder}/driver", f"bus/pci/drivers/{driver}")
            self.link(f"bus/pci/drivers/{driver}/{address}", folder)
            self.put(f"module/{driver}", initstate="live")
        self.put(folder, uevent="\n".join(uevent))
        return folder

    def node(self, parent, subsystem, device_name, major, minor):
        name = device_name.rpartition("/")[2]
        folder = f"{parent}/{subsystem}/{name}"
        uevent = f"MAJOR={major}\nMINOR={minor}\nDEVNAME={device_name}"
        self.put(folder, dev=f"{major}:{minor}", uevent=uevent)
        self.link(f"{folder}/subsystem", f"class/{subsystem}")
        self.link(f"class/{subsystem}/{name}", folder)
        self.link(f"dev/char/{major}:{minor}", folder)
        (self.root / folder / "device").symlink_to(f"../../../{parent.rpartition('/')[2]}")

    def add_npu(self, chip, firmware, iommu):
        """Add the NPU. With None for its firmware's version, no driver is bound to it."""
        ids = (0x1022, chip.npu_device, chip.npu_revision, 0x118000)
        folder = self.pci_device(NPU_ADDRESS, ids, firmware and "amdxdna", 26 if iommu else None)
        if firmware:
            self.put(folder, device_type=0, vbnv=chip.vbnv, fw_version=firmware)
            self.node(folder, "accel", "accel/accel0", 261, 0)
            self.set_npu_asleep(False)

    def set_npu_asleep(self, is_asleep):
        status = "suspended" if is_asleep else "active"
        self.put(
            f"bus/pci/devices/{NPU_ADDRESS}/power", runtime_status=status, runtime_active_time=5000
        )

    def add_npu_driver_parameter(self, forces_command_lists):
        """Show force_cmdlist as Linux 7 does, to root alone."""
        folder = "module/amdxdna/parameters"
        self.put(folder, force_cmdlist="Y" if forces_command_lists else "N")
        (self.root / folder / "force_cmdlist").chmod(0o600)

    def add_platform_profile(self):
        choices = "low-power balanced performance"
        self.put("firmware/acpi", platform_profile="balanced", platform_profile_choices=choices)

    def add_igpu(self, chip, iommu, gtt_bytes):
        ids = (0x1002, chip.igpu_device, 0xC1, 0x030000)
        folder = self.pci_device(IGPU_ADDRESS, ids, "amdgpu", 20 if iommu else None)
        self.put(folder, mem_info_vram_total=CARVE_OUT_BYTES, mem_info_gtt_total=gtt_bytes)
        self.put(folder, gpu_busy_percent=0)
        self.put(f"{folder}/hwmon/hwmon3", name="amdgpu", power1_average=SOCKET_WATTS * 10**6)
        metrics = phoenix_metrics if chip.architecture == "npu1" else strix_metrics
        (self.root / folder / "gpu_metrics").write_bytes(metrics(SOCKET_WATTS))
        self.put(f"{folder}/fw_version", mes_fw_version="0x00000080")
        self.node(folder, "drm", "dri/renderD128", 226, 128)
        self.node("devices/virtual", "kfd", "kfd", 235, 0)
        self.add_kfd_topology(chip)

    def add_kfd_topology(self, chip):
        def table(**values):
            return "\n".join(f"{key} {value}" for key, value in values.items())

        top = "devices/virtual/kfd/kfd/topology"
        self.put(top, generation_id=1, system_properties=table(platform_oem=0, platform_rev=1))
        shared = {"mem_banks_count": 1, "io_links_count": 1, "p2p_links_count": 0}
        cpu = table(cpu_cores_count=os.cpu_count(), simd_count=0, gfx_target_version=0, **shared)
        gpu = table(
            **chip.kfd_properties(),
            **shared,
            caches_count=1,
            simd_id_base=1 << 31,
            max_waves_per_simd=16,
            lds_size_in_kb=64,
            array_count=2,
            simd_arrays_per_engine=2,
            cu_per_simd_array=chip.compute_units // 2,
            max_slots_scratch_cu=32,
            num_sdma_engines=1,
            num_sdma_queues_per_engine=6,
            num_cp_queues=8,
            max_engine_clk_fcompute=2900,
            capability=8192,
            num_xcc=1,
        )
        cache = table(processor_id_low=1 << 31, level=1, size=32, cache_line_size=128, type=9)
        self.put(f"{top}/nodes/1/caches/0", properties=cache)
        for index, (gpu_id, properties) in enumerate([(0, cpu), (KFD_GPU_ID, gpu)]):
            node = f"{top}/nodes/{index}"
            memory = table(heap_type=index, size_in_bytes=GTT_BYTES, flags=0, width=128)
            link = table(type=2, node_from=index, node_to=1 - index, weight=20, flags=1)
            self.put(node, gpu_id=gpu_id, properties=properties)
            self.put(f"{node}/mem_banks/0", properties=memory)
            self.put(f"{node}/io_links/0", properties=link)
