"""Lists what is read to compare the stack with its last-good record, and to find the way back."""

import glob
import json
import os
from contextlib import suppress

from gemma3n_setup.checks.collect.readers import Command, Files, Listing, Record, Source
from gemma3n_setup.common import guard_paths, paths, stack_packages
from gemma3n_setup.common.errors import UNPARSABLE
from gemma3n_setup.common.stack_packages import NAME

# These make up the record. Anyone may read them, and none touches a device.
OF_THE_STACK = (
    *("os-release", "model", "cmdline", "module-settings", "npu-driver-options", "modules"),
    *("npu-firmware", "xrt-libraries", "rocblas-kernels", "rocm-versions", "kfd-nodes"),
    *("packages", "rpm-packages", "apt-versions", "pacman-versions", "dnf-versions"),
    *("system-runtime", "npu-kernel-record", "fastflowlm-source", "model-record", "tool-digest"),
    *("boot-loader", "last-good", "stack-at-boot"),
)
KERNEL_IMAGES = Listing(["/boot/vmlinuz-[0-9]*", "/lib/modules/*/vmlinuz"])


def stack_sources() -> dict[str, Source]:
    return {
        "last-good": Files([str(paths.STATE / paths.LAST_GOOD)]),
        "stack-at-boot": Files([str(guard_paths.STACK_AT_BOOT)]),
        "apt-versions": Command(
            ["dpkg-query", "-W", "-f", "${db:Status-Status} ${binary:Package} ${Version}\\n"],
            rf"^(?!not-installed|config-files)\S+ {NAME} \S+$",
        ),
        "pacman-versions": Command(["pacman", "-Q"], rf"^{NAME} \S+$"),
        "dnf-versions": Command(
            ["rpm", "-qa", "--nodigest", "--nosignature", "--qf", "%{NAME} %{EVR}\\n"],
            rf"^{NAME} \S+$",
        ),
    }


def next_boot_sources() -> dict[str, Source]:
    """Return the installed Linux kernels, and the firmware that each one's NPU driver asks for."""
    asking = {
        f"firmware-for {release}": Command(
            ["modinfo", "--set-version", release, "--field", "firmware", "amdxdna"], r"^amdnpu/\S+"
        )
        for release in map(os.path.basename, glob.glob("/lib/modules/*"))  # noqa: PTH207
    }
    return {"kernel-images": KERNEL_IMAGES, **asking}


def way_back_sources(evidence: Record) -> dict[str, Source]:
    """Ask where the recorded versions can still be had. apt is slow, so only if any has gone."""
    commands, kernel, recorded = evidence.get("commands", {}), *_newest_record(evidence)
    said = (commands.get(f"{name}-versions", {}).get("stdout", "") for name in ("apt", "pacman"))
    installed = stack_packages.versions_in("\n".join(said))
    gone = {name: version for name, version in recorded.items() if installed.get(name) != version}
    kernels = [] if kernel == os.uname().release else stack_packages.packages_of_kernel(kernel)
    if not (gone or kernels):
        return {}
    files = [
        pattern
        for name, version in gone.items()
        for pattern in (
            f"/var/cache/apt/archives/{name.partition(':')[0]}_{version.replace(':', '%3a')}_*.deb",
            f"/var/cache/pacman/pkg/{name}-{version}-*.pkg.tar.*",
        )
    ]
    return {
        "cached-packages": Listing(files),
        # Without the repository's address, which may be private.
        "offered-versions": Command(
            ["apt-cache", "madison", *gone, *kernels], r"^ *\S+ \| +\S+(?= \| .* Packages$)"
        ),
    }


def _newest_record(evidence: Record) -> tuple[str, dict[str, str]]:
    """Return the Linux release and the packages of the newer of the two last-good records."""
    files, found = evidence.get("files", {}), []
    for reading in (*files.get("last-good", []), *files.get("own-last-good", [])):
        with suppress(LookupError, TypeError, AttributeError, *UNPARSABLE):
            record = json.loads("".join(reading["lines"].values()))
            packages = (record["packages"] or {}).items()
            sound = dict(one for one in packages if stack_packages.is_well_formed(*one))
            found.append((float(record["taken_at"]), str(record["parts"]["Linux kernel"]), sound))
    return max(found, key=lambda one: one[0])[1:] if found else ("", {})
