"""Judges what the amdxdna driver needs in order to bind: a Linux kernel, an IOMMU and firmware."""

import re
from contextlib import suppress

from msgspec.structs import replace

from gemma3n_setup.checks.facts import boot, installed, legacy_firmware, npu, system
from gemma3n_setup.checks.facts.evidence import Unknown, listed, version
from gemma3n_setup.checks.rules.legacy_firmware import aborting_firmware
from gemma3n_setup.checks.rules.npu_log import why_not_loaded, why_probe_failed
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, failed, passed, warned
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.profiles.knowledge import pins

IOMMU_OFF = "(amd_)?iommu=off"
CURRENT_FIRMWARE = legacy_firmware.CURRENT_FILES


def _has_module(evidence: Evidence) -> bool:
    on_disk = evidence.kernel_release in system.module_files(evidence, "amdxdna")
    return on_disk or system.is_loaded(evidence, "amdxdna")


def _require_host(evidence: Evidence) -> None:
    if system.is_container(evidence):
        raise Unknown("a container cannot see its host's modules and firmware")


def check_kernel(subject: Subject) -> Outcome:
    evidence, limits = subject.evidence, pins().kernel
    release = evidence.kernel_release
    if fallen_back := _failed_trial(evidence):
        return fallen_back
    # A module on a kernel below the floor means a patched one, and the driver check tells.
    if npu.required(evidence).is_bound or _has_module(evidence):
        return passed(f"Linux {release}")
    _require_host(evidence)
    if version(release) < version(limits.floor):
        why = f"the NPU needs shared virtual addressing, which came in Linux {limits.floor}"
    elif version(release) >= version(limits.first_in_tree):
        return passed(f"Linux {release}")
    elif listed(evidence, "dkms-sources") and not system.newer_kernel_with_npu_driver(evidence):
        return passed(f"Linux {release}, new enough for the DKMS driver")
    else:
        why = f"it has no amdxdna driver, which came in Linux {limits.first_in_tree}"
    return _or_awaiting_newer_kernel(
        evidence, failed("kernel-too-old", f"Linux {release} cannot drive the NPU", why)
    )


def _failed_trial(evidence: Evidence) -> Outcome | None:
    trial = boot.trial(evidence)
    if trial is None or not (trial.state == "unfit" or boot.trial_has_failed(evidence)):
        return None
    if trial.state == "unfit":
        what, why = "is not fit to boot", trial.problems
    elif changed := boot.changed_initramfs(evidence):
        what, why = "did not come up", [f"{changed} has changed since setup verified it"]
    else:
        what, why = "did not come up", ["its files passed setup's checks before that boot"]
    fault = warned if npu.required(evidence).is_bound else failed
    summary = f"Linux {trial.kernel} {what}, so {evidence.kernel_release} is running"
    outcome = fault("kernel-boot-failed", summary, *why).about(kernel=trial.kernel)
    lacks_nvidia = any("module nvidia" in problem for problem in why)
    return _with_nvidia_modules(evidence, outcome) if lacks_nvidia else outcome


def _with_nvidia_modules(evidence: Evidence, fault: Outcome) -> Outcome:
    """Let the remedy name the package without which a new kernel would lose an NVIDIA GPU."""
    with suppress(Unknown):
        if packages := system.nvidia_packages_for_new_kernel(evidence):
            return fault.about(modules=packages[0])
    return fault


def _or_awaiting_newer_kernel(evidence: Evidence, fault: Outcome) -> Outcome:
    if newer := system.newer_kernel_with_npu_driver(evidence):
        summary = f"Linux {newer} has the NPU driver, but {evidence.kernel_release} is running"
        return Outcome("fail", summary, fault.cause, fault.evidence, waits_for="reboot")
    return _with_nvidia_modules(evidence, fault)


def check_iommu(subject: Subject) -> Outcome:
    evidence = subject.evidence
    if npu.required(evidence).pci.has_iommu_group or npu.answers(evidence):
        return passed("on")
    no_group = "the NPU is in no IOMMU group"
    if options := system.boot_options(evidence, IOMMU_OFF):
        summary = f"the kernel was started with {options[0]}"
        fault = failed("iommu-disabled", summary, f"/proc/cmdline has {options[0]}", no_group)
        origins = system.boot_settings(evidence, IOMMU_OFF)
        is_elsewhere = any(not line.path.startswith("/etc/default/grub") for line in origins)
        if is_elsewhere and "debian" in system.release(evidence).lineage:
            fault = replace(fault, remedy="any")  # Debian's own is for GRUB
        return fault.set_by(*origins)
    if system.is_virtual_machine(evidence):
        return failed("npu-in-vm", "this virtual machine gives the NPU no IOMMU", no_group)
    return failed("iommu-disabled", "the IOMMU is off, most likely in the BIOS", no_group)


def _loads_current_firmware(evidence: Evidence) -> bool:
    new_enough = version(evidence.kernel_release) >= version(
        pins().kernel.first_with_current_firmware
    )
    return new_enough or system.is_out_of_tree(evidence, "amdxdna")


def check_firmware(subject: Subject) -> Outcome:
    evidence = subject.evidence
    outcome = aborting_firmware(subject) or _firmware(evidence)
    if outcome.cause == "npu-firmware-too-old" and "fastflowlm" in subject.profile.wanted_add_ons:
        outcome = _in_fastflowlms_way(evidence, outcome)
    release = system.release(evidence).supported
    if outcome.status == "pass" and npu.required(evidence).is_bound:
        return outcome
    if (
        release
        and release.firmware_is_current
        and not CURRENT_FIRMWARE & npu.firmware_files(evidence).keys()
    ):
        return outcome.lacking(
            "npu_7.sbin, the firmware that current drivers load, is not installed"
        )
    return outcome


def _in_fastflowlms_way(evidence: Evidence, too_old: Outcome) -> Outcome:
    """Say what keeps current firmware from loading, for a profile that cannot do without it."""
    awaiting = installed.roles_awaiting_reboot(evidence)
    if _loads_current_firmware(evidence):
        return too_old.until("reboot" if awaiting & {"npu_firmware", "xdna"} else None)
    summary = f"Linux {evidence.kernel_release} cannot load the firmware that FastFlowLM needs"
    fault = warned("kernel-too-old", summary, *too_old.evidence)
    return fault.until("reboot" if awaiting & {"kernel", "xdna"} else None)


def _firmware(evidence: Evidence) -> Outcome:
    device = npu.required(evidence)
    good = version(device.chip.good_firmware)
    if device.is_bound:
        loaded = npu.loaded_firmware(evidence)
        if loaded and version(loaded) < good:
            summary = f"{loaded} works, but LLM runtimes ask for {device.chip.good_firmware}"
            return warned("npu-firmware-too-old", summary, f"the driver reports firmware {loaded}")
        return passed(loaded or "loaded")

    _require_host(evidence)
    files = npu.firmware_files(evidence)
    wanted = {"npu.sbin", *(CURRENT_FIRMWARE if _loads_current_firmware(evidence) else ())}
    if not wanted & files.keys():
        system.require_usual_layout(evidence, "its firmware")
        folder = f"/lib/firmware/amdnpu/{device.chip.firmware_folder}"
        return failed(
            "npu-firmware-missing",
            "this NPU's firmware is not installed",
            f"no npu.sbin in {folder}",
        )
    image = files.get("npu.sbin")
    linked = re.search(r"npu\.sbin\.([\d.]+)", (image and image.target) or "")
    if image and linked and any(good) and version(linked[1]) >= good and wanted == {"npu.sbin"}:
        summary = f"the firmware is too new for the driver in Linux {evidence.kernel_release}"
        fault = failed("npu-firmware-protocol-mismatch", summary, f"{image.path} -> {image.target}")
        return _or_awaiting_newer_kernel(evidence, fault)
    return passed("installed, not loaded")


def check_driver(subject: Subject) -> Outcome:
    evidence = subject.evidence
    device = npu.required(evidence)
    if device.is_bound:
        told = npu.answers(evidence)
        origin = "out-of-tree" if system.is_out_of_tree(evidence, "amdxdna") else "in-tree"
        return passed(f"{origin} amdxdna" + (f", interface {told.interface}" if told else ""))
    fault = _why_unbound(evidence, device)
    awaiting = installed.roles_awaiting_reboot(evidence) - {"tuning"}
    is_on_its_way = awaiting and not system.blacklisting(evidence, "amdxdna")
    return fault.until("reboot") if is_on_its_way else fault


def _why_unbound(evidence: Evidence, device: npu.Npu) -> Outcome:
    unbound = f"{device.pci.address} is bound to {device.pci.driver or 'no driver'}"
    if device.pci.driver:
        return failed("npu-driver-not-loaded", f"{device.pci.driver} holds the NPU", unbound)
    if system.is_container(evidence):
        fault = failed("npu-driver-not-loaded", "the host has no driver on the NPU", unbound)
        return replace(fault, remedy="container")
    if not _has_module(evidence):
        absent = f"/lib/modules/{evidence.kernel_release} has no amdxdna module"
        if sources := listed(evidence, "dkms-sources"):
            summary = "DKMS has the driver's source, but built no module for this kernel"
            return failed("driver-build-failed", summary, absent, f"{sources[0]} exists")
        fault = failed("npu-driver-missing", "this kernel comes without amdxdna", absent)
        return _or_awaiting_newer_kernel(evidence, fault)
    if system.is_virtual_machine(evidence):
        flag = "/proc/cpuinfo has the hypervisor flag"
        return failed("npu-in-vm", "amdxdna refuses virtual machines", flag, unbound)
    if version(evidence.kernel_release) < version(pins().kernel.floor):
        summary = f"Linux {evidence.kernel_release} lacks the shared addressing that amdxdna needs"
        return _or_awaiting_newer_kernel(evidence, failed("kernel-too-old", summary, unbound))
    if system.is_loaded(evidence, "amdxdna"):
        return why_probe_failed(evidence, unbound)
    return why_not_loaded(evidence, unbound)
