"""The iGPU's kernel driver, and Vulkan on it."""

from gemma3n_setup.checks.facts import igpu, system
from gemma3n_setup.checks.facts.devices import pci_number
from gemma3n_setup.checks.facts.evidence import listed, output, session
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, failed, passed
from gemma3n_setup.common.text import last_line


def check_amdgpu(subject: Subject) -> Outcome:
    evidence = subject.evidence
    device = igpu.required(evidence).pci
    if device.driver == "amdgpu":
        return passed("drives the iGPU")
    unbound = f"{device.address} is bound to {device.driver or 'no driver'}"
    blocking = r"nomodeset|amdgpu\.modeset=0|(modprobe\.|module_|rd\.driver\.)blacklist=.*amdgpu.*"
    options = [f"/proc/cmdline has {option}" for option in system.boot_options(evidence, blocking)]
    return failed("amdgpu-not-loaded", "amdgpu does not drive the iGPU", *options, unbound)


def check_vulkan(subject: Subject) -> Outcome:
    evidence = subject.evidence
    listing = output(evidence, "vulkaninfo")
    wanted = (f"{igpu.ATI:#06x}", f"{pci_number(igpu.required(evidence).pci, 'device'):#06x}")
    devices = igpu.vulkan_devices(evidence)
    for device in devices:
        is_software = device.get("deviceType") == "PHYSICAL_DEVICE_TYPE_CPU"
        if (device.get("vendorID"), device.get("deviceID")) == wanted and not is_software:
            return passed(f"{device.get('deviceName')}, {device.get('driverInfo')}")

    if not any("radeon" in path for path in listed(evidence, "vulkan-drivers")):
        absent = "no radeon_icd file in /usr/share/vulkan/icd.d"
        return failed("vulkan-driver-missing", "Mesa's RADV driver is not installed", absent)
    if listing.errno:
        summary = "RADV is installed, but there is no vulkaninfo to try it with"
        return Outcome("unknown", summary).lacking(summary)
    if listing.hung:
        return failed("igpu-not-responding", "vulkaninfo hangs")
    if unknown := [line for line in listing.stderr.splitlines() if "unknown (family_id" in line]:
        return failed("mesa-too-old", "this Mesa does not know the iGPU", unknown[0])
    seen = ", ".join(device.get("deviceName", "?") for device in devices) or last_line(
        listing.stderr
    )
    variables = session(evidence).environment.items()
    chosen = [f"{name}={value}" for name, value in variables if name.startswith("VK_")]
    return failed(
        "vulkan-igpu-missing", "Vulkan does not offer the iGPU", f"vulkaninfo: {seen}", *chosen
    )
