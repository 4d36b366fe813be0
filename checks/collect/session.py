"""Evidence that differs from user to user, so it is gathered as the user."""

import glob
import json
import os
import re
import resource
from importlib.resources import files

from gemma3n_setup.checks.collect.readers import Command, Listing, Record, Source, read_into
from gemma3n_setup.checks.collect.sources import ROCM_PREFIXES
from gemma3n_setup.common import paths
from gemma3n_setup.common.users import group_name

VARIABLES = re.compile(
    r"HSA_OVERRIDE_GFX_VERSION(_\d+)?|XILINX_XRT|LD_LIBRARY_PATH|PYTHONPATH"
    r"|VK_(DRIVER_FILES|ICD_FILENAMES)"
)
VULKAN_FIELDS = r"^GPU\d+:|^\s*(vendorID|deviceID|deviceType|deviceName|driverID|driverInfo)\s*=.*"
ROCMINFO_FIELDS = r"^\s*Name:\s+gfx\w+|^.*(ROCk module|Unable to open|unrecognized|HSA_STATUS).*"


def collect_session(pci: list[Record]) -> Record:
    memlock = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    evidence: Record = {
        "session": {
            "memlock": None if memlock == resource.RLIM_INFINITY else memlock,
            "groups": sorted({group_name(gid) for gid in (os.getegid(), *os.getgroups())}),
            "environment": {
                name: os.fsencode(value).decode(errors="replace")
                for name, value in os.environ.items()
                if VARIABLES.fullmatch(name)
            },
        }
    }
    sources: dict[str, Source] = {
        "user-runtime": Listing([f"{glob.escape(str(paths.cache()))}/*/bin/llama-server"])
    }
    if any(device["driver"] == "amdgpu" for device in pci):
        rocminfos = Listing([f"{prefix}/bin/rocminfo" for prefix in ROCM_PREFIXES]).read()
        rocminfo = rocminfos[0]["path"] if rocminfos else "rocminfo"
        sources["rocminfo"] = Command([rocminfo], ROCMINFO_FIELDS)
        sources["vulkaninfo"] = Command(["vulkaninfo", "--summary"], VULKAN_FIELDS, seconds=60)
    nodes = [node["path"] for device in pci for node in device["nodes"]]
    read_into(evidence, sources | {f"open {node}": _probe("open_node", node) for node in nodes})

    npus = (device for device in pci if device["attributes"]["class"].startswith("0x1180"))
    address = next((npu["address"] for npu in npus if npu["driver"] == "amdxdna"), "0000:00:00.0")
    # After one open has hung, every later one hangs too, and cannot be killed.
    if all(evidence["commands"][f"open {node}"].get("status", 0) is not None for node in nodes):
        read_into(evidence, {"pyxrt": _probe("open_with_pyxrt", address)})
    return evidence


def _probe(script: str, argument: str) -> Command:
    source = files("gemma3n_setup.checks.collect.probes").joinpath(f"{script}.py").read_text()
    return Command([paths.SYSTEM_PYTHON, "-B", "-c", source, argument], keep=r"^\{.*", seconds=30)


def main(_archive: str, pci: str) -> None:
    """The entry point inside a fresh login. Profile scripts may have left a line unfinished."""
    print("\n" + json.dumps(collect_session(json.loads(pci))))
