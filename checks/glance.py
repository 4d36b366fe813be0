"""Reads the little that the model commands need to know of a machine, without any probe."""

from contextlib import suppress

from gemma3n_setup.checks.collect.machine import collect_only
from gemma3n_setup.checks.diagnosis import parsing_evidence
from gemma3n_setup.checks.facts import igpu, power, system
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.snapshot import Evidence, Snapshot, snapshot_of
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.inference.models.room import Room, room_in
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.profiles.profile import Profile

BASICS = ("applied-profile", "cpuinfo", "meminfo")
FOR_TIMING = ("vulkaninfo", "batteries", "power-daemon", "platform-profile")
SAVING_PROFILES = ("power-saver", "low-power", "quiet", "cool")


def glance(*more: str) -> Snapshot:
    return snapshot_of(collect_only(users.subject(), (*BASICS, *more)))


def room_on(evidence: Evidence, profile: Profile) -> Room:
    try:
        with parsing_evidence():
            memory, gpu = system.memory_bytes(evidence), igpu.find(evidence)
            # Until amdgpu is loaded, go by its default of half the memory.
            pools = (gpu.memory("vram") or 0, gpu.memory("gtt") or memory // 2) if gpu else (0, 0)
    except Unknown as unknown:
        raise BadInput(f"Cannot tell how much memory that machine has: {unknown}.") from unknown
    return room_in(memory, *pools, profile.budgets)


def platform_of(evidence: Evidence) -> Platform:
    gpu, driver = igpu.find(evidence), "unknown"
    with suppress(Unknown):
        integrated = (
            d for d in igpu.vulkan_devices(evidence) if "INTEGRATED" in d.get("deviceType", "")
        )
        driver = next(integrated, {}).get("driverInfo", driver)
    return Platform(
        system.processor(evidence), gpu.gfx if gpu else "", evidence.kernel_release, driver
    )


def power_profile(evidence: Evidence) -> str:
    """Return the name of the active power profile, if there is one."""
    profile = power.daemon_profile(evidence) or power.firmware_profile(evidence)
    return profile.current if profile else ""


def what_slows(evidence: Evidence) -> list[str]:
    warnings = ["This machine is on battery."] if power.is_on_battery(evidence) else []
    if (profile := power_profile(evidence)) in SAVING_PROFILES:
        warnings.append(f"The power profile is {profile}.")
    return [f"{warning} It is probably slower than it can be." for warning in warnings]
