"""Tells whether the NPU runs legacy firmware, and whether its driver sends it command lists.

From Linux 7.0, amdxdna wraps every command in a list unless force_cmdlist is off
(amd/xdna-driver 856409ca, aie2_ctx.c). Legacy firmware then aborts each one.
"""

import re

from gemma3n_setup.checks.facts import npu, system
from gemma3n_setup.checks.facts.evidence import lines_if_any, text_if_any, version
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.profiles.knowledge import pins

CURRENT_FILES = {"npu_7.sbin", "npu.dev.sbin"}
OWN_OPTION_FILE = "/etc/modprobe.d/gemma3n-setup-npu.conf"


def sends_command_lists_by_default(kernel_release: str) -> bool:
    return version(kernel_release) >= version(pins().kernel.first_with_current_firmware)


def linked_version(evidence: Evidence) -> str | None:
    """Return the version in the name of the file that npu.sbin links to, if there is one."""
    file = npu.firmware_files(evidence).get("npu.sbin")
    found = re.search(r"npu\.sbin\.([\d.]+)", file.target or "") if file else None
    return found[1] if found else None


def is_legacy(evidence: Evidence, firmware: str) -> bool:
    return version(firmware) < version(npu.required(evidence).chip.first_current_firmware)


def loaded_legacy_version(evidence: Evidence) -> str | None:
    """Return the version that the driver has loaded, if that is a legacy one."""
    loaded = npu.loaded_firmware(evidence) if npu.required(evidence).is_bound else None
    return loaded if loaded and version(loaded) and is_legacy(evidence, loaded) else None


def has_current_file(evidence: Evidence) -> bool:
    """Tell whether Linux 7 would find current firmware on the disk, under any name."""
    files = npu.firmware_files(evidence)
    if CURRENT_FILES & files.keys():
        return True
    if loaded := npu.loaded_firmware(evidence):
        return not is_legacy(evidence, loaded)
    linked = linked_version(evidence)
    return bool(linked and not is_legacy(evidence, linked))


def command_lists_in_force(evidence: Evidence) -> bool | None:
    """Return the loaded driver's own answer, or None where it could not be read."""
    return {"Y": True, "N": False}.get(text_if_any(evidence, "npu-command-lists").strip())


def command_lists_are_set_off(evidence: Evidence) -> bool:
    """Tell whether the driver's options turn them off. The last value wins, as in modprobe."""
    lines = lines_if_any(evidence, "npu-driver-options")
    settings = [line.text for line in sorted(lines, key=lambda one: one.path.rpartition("/")[2])]
    if "cmdline" in evidence.files:
        settings += system.boot_options(evidence, r"amdxdna\..*")
    values = re.findall(r"\bforce[_-]cmdlist=(\S+)", " ".join(settings))
    # The spellings of false that the kernel's kstrtobool takes.
    return bool(values and re.match(r"(?i)[nf0]|of", values[-1]))


def has_own_option(evidence: Evidence) -> bool:
    """Tell whether setup has turned them off, for want of the firmware."""
    lines = lines_if_any(evidence, "npu-driver-options")
    return any(line.path == OWN_OPTION_FILE for line in lines)
