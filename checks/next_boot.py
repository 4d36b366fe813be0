"""Foresees, from the files on the disk, what would stop the NPU after a restart."""

import re
from typing import NamedTuple

from gemma3n_setup.checks.facts import legacy_firmware, npu, system
from gemma3n_setup.checks.facts.evidence import kernel_order, listed, said_if_any
from gemma3n_setup.checks.snapshot import Evidence

IMAGE = r"vmlinuz-(.+)|([^/]+)/vmlinuz$"


class Foreseen(NamedTuple):
    # The cause that the doctor would then name.
    cause: str
    summary: str


def fault_at_next_boot(evidence: Evidence) -> Foreseen | None:
    """Judge the newest installed Linux kernel, which boot loaders start by default."""
    images = (re.search(IMAGE, path) for path in listed(evidence, "kernel-images"))
    releases = [found[1] or found[2] for found in images if found]
    if not releases or npu.find(evidence) is None:
        return None
    release = max(releases, key=kernel_order)
    module = system.module_files(evidence, "amdxdna").get(release)
    if module is not None:
        return _firmware_fault(evidence, release, module)
    if listed(evidence, "dkms-sources"):
        return Foreseen("driver-build-failed", f"DKMS has not built amdxdna for Linux {release}")
    return Foreseen("npu-driver-missing", f"Linux {release} has no amdxdna driver")


def _firmware_fault(evidence: Evidence, release: str, module: str) -> Foreseen | None:
    folder, present = npu.required(evidence).chip.firmware_folder, npu.firmware_files(evidence)
    said = said_if_any(evidence, f"firmware-for {release}", f"/{folder}/")
    is_current = legacy_firmware.sends_command_lists_by_default(release)
    # A driver need not declare each file that it tries.
    wanted = {"npu.sbin", *(line.rpartition("/")[2] for line in said)}
    if is_current or not module.startswith("kernel/drivers/"):
        wanted |= legacy_firmware.CURRENT_FILES
    where = f"/lib/firmware/amdnpu/{folder}"
    if not wanted & present.keys():
        summary = f"{where} has no firmware that the driver of Linux {release} asks for"
        return Foreseen("npu-firmware-missing", summary)
    if is_current and _has_only_legacy_firmware(evidence):
        summary = f"{where} has no npu_7.sbin, and older firmware aborts under Linux {release}"
        return Foreseen("npu-firmware-legacy", summary)
    return None


def _has_only_legacy_firmware(evidence: Evidence) -> bool:
    """Tell whether the driver would load legacy firmware, and send it what it cannot take."""
    files = npu.firmware_files(evidence)
    if legacy_firmware.CURRENT_FILES & files.keys() or "npu.sbin" not in files:
        return False
    linked = legacy_firmware.linked_version(evidence)
    is_old = linked is None or legacy_firmware.is_legacy(evidence, linked)
    return is_old and not legacy_firmware.command_lists_are_set_off(evidence)
