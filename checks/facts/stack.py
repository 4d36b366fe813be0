"""Describes the stack by its versions, in a way that does not depend on who read the evidence."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from gemma3n_setup.checks.facts import igpu, installed, npu, rocm, system, xrt
from gemma3n_setup.checks.facts.evidence import (
    Unknown,
    assignments,
    entries,
    lines,
    output,
    text,
    text_if_any,
)
from gemma3n_setup.checks.snapshot import Evidence, Snapshot
from gemma3n_setup.checks.stack_record import LONGEST_VALUE, StackRecord
from gemma3n_setup.common import stack_packages
from gemma3n_setup.common.errors import UNPARSABLE
from gemma3n_setup.profiles.sizes import format_size

NONE, NOT_BOUND = "none", "not bound"
DISTRIBUTION, KERNEL = "distribution", "Linux kernel"
RECORDS = ("last-good", "own-last-good")
READ_AT_BOOT = ("module options", "NPU firmware files")
UNREADABLE = (Unknown, LookupError, ArithmeticError, *UNPARSABLE)


class Part(NamedTuple):
    # What kind of fault a change in it can explain. checks/changes.py has the table.
    area: str
    # None, like Unknown, means that it cannot be told.
    read: Callable[[Evidence], str | None]


def record_of(snapshot: Snapshot) -> StackRecord:
    """Return the versions that a snapshot shows, with its smoke inference's result."""
    evidence, packages = snapshot.evidence, None
    parts = {name: value for name in PARTS if (value := part_of(evidence, name))}
    with suppress(*UNREADABLE):
        listing = output(evidence, f"{system.release(evidence).package_manager}-versions")
        packages = stack_packages.versions_in(listing.stdout) if listing.status == 0 else None
    return StackRecord(
        taken_at=snapshot.taken_at, parts=parts, packages=packages, smoke=snapshot.smoke
    )


def part_of(evidence: Evidence, name: str) -> str | None:
    """Return one part's version on one line, or None if it cannot be told."""
    with suppress(*UNREADABLE):
        if (value := PARTS[name].read(evidence)) is not None:
            return " ".join(value[:LONGEST_VALUE].split()) or NONE
    return None


def record_in_use(snapshot: Snapshot) -> StackRecord:
    """Return the versions that an inference would prove now.

    Firmware or a driver that has come since the boot is not loaded, so it counts as it was then.
    """
    record, at_boot = record_of(snapshot), _stored(snapshot.evidence, "stack-at-boot")
    if at_boot is None:
        return record
    record.parts |= {name: at_boot.parts[name] for name in READ_AT_BOOT if name in at_boot.parts}
    if record.packages is not None and at_boot.packages is not None:
        loaded = {name: one for name, one in at_boot.packages.items() if _is_loaded_at_boot(name)}
        others = {n: one for n, one in record.packages.items() if not _is_loaded_at_boot(n)}
        record.packages = loaded | others
    return record


def _is_loaded_at_boot(package: str) -> bool:
    return stack_packages.area_of(package) in stack_packages.LOADED_AT_BOOT


def last_good(evidence: Evidence) -> StackRecord | None:
    """Return the newer of root's record and the user's."""
    found = filter(None, (_stored(evidence, source) for source in RECORDS))
    return max(found, key=lambda record: record.taken_at or 0, default=None)


def _stored(evidence: Evidence, source: str) -> StackRecord | None:
    """Return a stored record, or None if it is missing, damaged or from a newer release."""
    with suppress(*UNPARSABLE):
        return msgspec.json.decode(text_if_any(evidence, source), type=StackRecord)
    return None


def _whole_text(evidence: Evidence, source: str) -> str:
    """Return a source's text, unless this reader was refused one of its files."""
    if any(reading.errno for reading in evidence.files.get(source, [])):
        raise Unknown(f"a file of {source} cannot be read")
    return text(evidence, source)


def _list(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values)))


def _short(text: str) -> str:
    return re.sub(r"\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1", text)


def _chips(evidence: Evidence) -> str:
    """Return the accelerators' PCI ids with their revisions, since a fault may hit only one."""
    devices = (*npu.candidates(evidence), *igpu.amd_gpus(evidence))
    ids = ("{vendor}:{device} rev {revision}".format_map(one.attributes) for one in devices)
    return _list(ids).replace("0x", "")


def _bios(evidence: Evidence) -> str | None:
    return next((one.text for one in lines(evidence, "model") if "bios_version" in one.path), None)


def _distribution(evidence: Evidence) -> str:
    """Return the id and the release. The full name changes with each of Ubuntu's point releases."""
    return system.release(evidence).lineage[0].removesuffix("-None")


def _module_options(evidence: Evidence) -> str:
    texts = (_whole_text(evidence, name) for name in ("module-settings", "npu-driver-options"))
    return _list(line.strip() for line in "\n".join(texts).splitlines() if line)


def _npu_driver(evidence: Evidence) -> str:
    if not npu.required(evidence).is_bound:
        return NOT_BOUND
    _whole_text(evidence, "modules")
    return "out-of-tree" if system.is_out_of_tree(evidence, "amdxdna") else "in-tree"


def _npu_interface(evidence: Evidence) -> str | None:
    told = npu.answers(evidence)
    return told.interface if told else None


def _npu_firmware_files(evidence: Evidence) -> str:
    return _list(npu.firmware_files(evidence))


def _mes_firmware(evidence: Evidence) -> str | None:
    loaded = igpu.required(evidence).mes_firmware
    return f"{loaded:#x}" if loaded else None


def _carve_out(evidence: Evidence) -> str | None:
    size = igpu.required(evidence).memory("vram")
    return format_size(size) if size else None


def _llama_cpp(evidence: Evidence) -> str:
    servers = (one.path for one in entries(evidence, "system-runtime") if not one.changed)
    return _list(path.split("/")[-3].removeprefix("llama.cpp-") for path in servers)


def _npu_kernel(evidence: Evidence) -> str:
    _whole_text(evidence, "npu-kernel-record")
    record = installed.npu_kernel_record(evidence)
    return _short(record.source) if record else NONE


def _iron(evidence: Evidence) -> str | None:
    """Return IRON's pins. They are in a home folder, so their absence shows nothing."""
    return _short(text_if_any(evidence, "iron-pins")) or None


PARTS = {
    "chips": Part("hardware", _chips),
    "BIOS": Part("bios", _bios),
    "iGPU carve-out": Part("bios", _carve_out),
    DISTRIBUTION: Part("system", _distribution),
    KERNEL: Part("kernel", lambda evidence: evidence.kernel_release),
    "kernel options": Part("options", lambda evidence: _whole_text(evidence, "cmdline")),
    "module options": Part("options", _module_options),
    "NPU driver": Part("driver", _npu_driver),
    "NPU driver's interface": Part("driver", _npu_interface),
    "iGPU driver": Part("driver", lambda found: igpu.required(found).pci.driver or NOT_BOUND),
    "loaded NPU firmware": Part("firmware", npu.loaded_firmware),
    "NPU firmware files": Part("firmware", _npu_firmware_files),
    "loaded MES firmware": Part("firmware", _mes_firmware),
    "XRT": Part("xrt", lambda found: _list(one.version for one in xrt.installations(found))),
    "ROCm": Part("rocm", lambda found: _list(one.version for one in rocm.installations(found))),
    "llama.cpp": Part("application", _llama_cpp),
    "NPU kernel": Part("application", _npu_kernel),
    "FastFlowLM": Part("application", lambda e: _short(_whole_text(e, "fastflowlm-source"))),
    "IRON": Part("application", _iron),
    "root's gemma3n-setup": Part("application", lambda e: _short(_whole_text(e, "tool-digest"))),
    "model": Part("model", lambda e: assignments(_whole_text(e, "model-record")).get("model")),
}
