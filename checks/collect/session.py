"""Collects the evidence that differs from user to user. It runs as the user."""

import glob
import os
import re
import resource
import shutil
from pathlib import Path

from gemma3n_setup.checks.collect.applications import FLM_VALIDATE, application_sources
from gemma3n_setup.checks.collect.gathering import Gathering
from gemma3n_setup.checks.collect.probes import probe
from gemma3n_setup.checks.collect.readers import (
    Command,
    Files,
    Listing,
    Record,
    Runtimes,
    Source,
    as_text,
)
from gemma3n_setup.checks.collect.sources import ROCM_PREFIXES
from gemma3n_setup.common import paths
from gemma3n_setup.common.users import group_name

VARIABLES = re.compile(
    r"HSA_OVERRIDE_GFX_VERSION(_\d+)?|XILINX_XRT|LD_LIBRARY_PATH|PYTHONPATH"
    r"|VK_(DRIVER_FILES|ICD_FILENAMES)|GGML_VK_VISIBLE_DEVICES|MESA_VK_DEVICE_SELECT|DRI_PRIME"
    r"|OLLAMA_(IGPU_ENABLE|VULKAN)|(HIP|ROCR|CUDA)_VISIBLE_DEVICES|(ROCM|HIP|FLM_MODEL)_PATH"
)
VULKAN_FIELDS = r"^GPU\d+:|^\s*(vendorID|deviceID|deviceType|deviceName|driverID|driverInfo)\s*=.*"
ROCMINFO_FIELDS = r"^\s*Name:\s+gfx\w+|^.*(ROCk module|Unable to open|unrecognized|HSA_STATUS).*"
VULKAN_SECONDS = 60.0
TOOLS = ("rocminfo", "xclbinutil")
KFD = "/dev/kfd"
# These start PAM logins, whose limits come from limits.d and not from the unit.
OWN_UNIT = r"(?<=^0::/system\.slice/)(?!(sshd?|crond?|cronie)[.@])[^/]+\.service"
SYSTEM_START_UP = (
    *("/etc/environment", "/etc/environment.d/*.conf", "/etc/profile", "/etc/profile.d/*.sh"),
    *("/etc/bash.bashrc", "/etc/bashrc", "/etc/zsh/zsh*"),
)
USER_START_UP = (
    *(".profile", ".bash_profile", ".bash_login", ".bashrc", ".bashrc.d/*", ".xprofile"),
    *(".zshenv", ".zprofile", ".zshrc", ".pam_environment", ".config/environment.d/*.conf"),
    *(".config/fish/config.fish", ".config/fish/conf.d/*.fish"),
)
# A line that only sets it. An alias, or a prefix to one command, affects nothing else.
SETS_OVERRIDE = (
    r"^\s*(export\s+|set\s+(-\w+\s+)+)?HSA_OVERRIDE_GFX_VERSION(_\d+)?[= ][^\s#;]*(?=\s*(#|;?\s*$))"
)


def collect_session(pci: list[Record]) -> Record:
    gathering = Gathering()
    opens = {f"open {n['path']}": probe("open_node", n["path"]) for d in pci for n in d["nodes"]}
    gathering.start(session_sources(pci) | opens)
    # After one open has hung, every later one hangs too, and cannot be killed.
    if all(
        gathering.output(name).get("status", 0) is not None for name in opens if "accel" in name
    ):
        bound = (device["address"] for device in pci if device["driver"] == "amdxdna")
        pyxrt = probe("open_with_pyxrt", next(bound, "0000:00:00.0"))
        gathering.start({"pyxrt": pyxrt, "flm-validate": FLM_VALIDATE})

    memlock = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    session = {
        "memlock": None if memlock == resource.RLIM_INFINITY else memlock,
        "groups": sorted({group_name(gid) for gid in (os.getegid(), *os.getgroups())}),
        "environment": {
            name: as_text(value)[:4096]
            for name, value in os.environ.items()
            if VARIABLES.fullmatch(name)
        },
    }
    return gathering.finish() | {"session": session}


def session_sources(pci: list[Record]) -> dict[str, Source]:
    home = glob.escape(str(Path.home()))
    start_up = [*SYSTEM_START_UP, *(f"{home}/{name}" for name in USER_START_UP)]
    sources: dict[str, Source] = {
        "user-runtime": Runtimes(paths.cache()),
        "own-last-good": Files([glob.escape(str(paths.user_state() / paths.LAST_GOOD))]),
        "override-settings": Files(start_up, SETS_OVERRIDE),
        "own-unit": Files([f"/proc/{os.getpid()}/cgroup"], OWN_UNIT),
        "selinux-type": Files([f"/proc/{os.getpid()}/attr/current"], r"(?<=_r:)\w+_t\b"),
        "tools": Listing([glob.escape(path) for path in map(shutil.which, TOOLS) if path]),
        "rocm-variables": Listing(
            [
                f"{top}/lib*/{below}libamdhip64.so*"
                for top in _folders_named_as_rocm()
                for below in ("", "x86_64-*/")
            ],
            r"(.*)/libamdhip64.*",
        ),
    }
    if any(device["driver"] == "amdgpu" for device in pci):
        rocminfos = Listing([f"{prefix}/bin/rocminfo" for prefix in ROCM_PREFIXES]).read()
        rocminfo = rocminfos[0]["path"] if rocminfos else "rocminfo"
        sources["rocminfo"] = Command([rocminfo], ROCMINFO_FIELDS, keep_errors=True)
        sources[f"open {KFD}"] = probe("open_node", KFD)
        sources["vulkaninfo"] = Command(
            ["vulkaninfo", "--summary"], VULKAN_FIELDS, VULKAN_SECONDS, keep_errors=True
        )
    return sources | application_sources()


def _folders_named_as_rocm() -> list[str]:
    return [glob.escape(os.environ[n]) for n in ("ROCM_PATH", "HIP_PATH") if os.environ.get(n)]
