"""The hardware that the lab and the synthetic snapshots present.

These values are kept apart from the product's own chip table, so that a slip in one shows up
against the other.
"""

from dataclasses import dataclass, replace

NPU_ADDRESS = "0000:c5:00.1"
IGPU_ADDRESS = "0000:c4:00.0"
IGPU_LOCATION_ID = 0xC400
CARVE_OUT_BYTES = 512 << 20
GTT_BYTES = 15 << 30


@dataclass(frozen=True)
class Chip:
    name: str
    processor: str
    npu_device: int
    npu_revision: int
    vbnv: str
    architecture: str
    columns: int
    old_firmware: str
    firmware: str
    igpu_device: int
    igpu_name: str
    gfx: str
    gfx_target_version: int
    compute_units: int

    @property
    def firmware_folder(self):
        folder = f"{self.npu_device:04x}_{self.npu_revision:02x}"
        return {"17f0_20": "17f0_10"}.get(folder, folder)

    def kfd_properties(self):
        return {
            "cpu_cores_count": 0,
            "simd_count": 2 * self.compute_units,
            "simd_per_cu": 2,
            "wave_front_size": 32,
            "gfx_target_version": self.gfx_target_version,
            "vendor_id": 0x1002,
            "device_id": self.igpu_device,
            "domain": 0,
            "location_id": IGPU_LOCATION_ID,
            "drm_render_minor": 128,
            "cwsr_size": 9 << 20,
            "ctl_stack_size": 8192,
        }


PHOENIX = Chip(
    name="phoenix",
    processor="AMD Ryzen 7 7840HS w/ Radeon 780M Graphics",
    npu_device=0x1502,
    npu_revision=0x00,
    vbnv="RyzenAI-npu1",
    architecture="npu1",
    columns=5,
    old_firmware="1.5.2.380",
    firmware="1.5.5.391",
    igpu_device=0x15BF,
    igpu_name="AMD Radeon 780M Graphics (RADV PHOENIX)",
    gfx="gfx1103",
    gfx_target_version=110003,
    compute_units=12,
)
STRIX_POINT = Chip(
    name="strix-point",
    processor="AMD Ryzen AI 9 HX 370 w/ Radeon 890M",
    npu_device=0x17F0,
    npu_revision=0x10,
    vbnv="NPU Strix",
    architecture="npu2",
    columns=8,
    old_firmware="1.0.0.63",
    firmware="1.1.2.64",
    igpu_device=0x150E,
    igpu_name="AMD Radeon 890M Graphics (RADV GFX1150)",
    gfx="gfx1150",
    gfx_target_version=110500,
    compute_units=16,
)
STRIX_HALO = Chip(
    name="strix-halo",
    processor="AMD RYZEN AI MAX+ 395 w/ Radeon 8060S",
    npu_device=0x17F0,
    npu_revision=0x11,
    vbnv="RyzenAI-npu5",
    architecture="npu2",
    columns=8,
    old_firmware="1.0.0.166",
    firmware="1.1.2.65",
    igpu_device=0x1586,
    igpu_name="Radeon 8060S Graphics (RADV GFX1151)",
    gfx="gfx1151",
    gfx_target_version=110501,
    compute_units=40,
)
CHIPS = (PHOENIX, STRIX_POINT, STRIX_HALO)
KRACKAN = replace(
    STRIX_POINT,
    name="krackan",
    processor="AMD Ryzen AI 7 350 w/ Radeon 860M",
    npu_revision=0x20,
    vbnv="RyzenAI-npu6",
    igpu_device=0x1114,
    igpu_name="AMD Radeon 860M Graphics (RADV GFX1152)",
    gfx="gfx1152",
    gfx_target_version=110502,
    compute_units=8,
)
