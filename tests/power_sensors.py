"""Writes the files in which Linux shows an APU's power, apart from the product's own tables."""

import struct

from tests.chips import IGPU_ADDRESS

RAPL_RANGE_MICROJOULES = 65_532_610_987


def gpu_metrics(version, size, *fields):
    """Return the file with these (offset, format, values...), and all ones elsewhere."""
    content = bytearray(b"\xff" * size)
    struct.pack_into("<HBB", content, 0, size, *version)
    for offset, layout, *values in fields:
        struct.pack_into(f"<{layout}", content, offset, *values)
    return bytes(content)


def strix_metrics(watts, *more):
    power = [] if watts is None else [(112, "I", round(watts * 1000))]
    return gpu_metrics((3, 0), 264, *power, *more)


def phoenix_metrics(watts):
    return gpu_metrics((2, 1), 120, *([] if watts is None else [(40, "H", round(watts * 1000))]))


def put(sys, name, content, address=IGPU_ADDRESS):
    """Write one of a GPU's files."""
    file = sys / "bus/pci/devices" / address / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())


def put_rapl(sys, joules):
    """Write the counter as it stands once the socket has used so many joules. None is a failed reading."""
    folder = sys / "class/powercap/intel-rapl:0"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "max_energy_range_uj").write_text(f"{RAPL_RANGE_MICROJOULES}\n")
    count = "" if joules is None else round(joules * 1e6) % RAPL_RANGE_MICROJOULES
    (folder / "energy_uj").write_text(f"{count}\n")
