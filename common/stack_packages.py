"""Names the system packages that belong to the stack, by the area that each can break."""

import re

# Debian's, Ubuntu's, Fedora's and Arch's names. Only Arch keeps one name for each new Linux kernel.
AREAS = {
    "kernel": r"linux(-(lts|zen|hardened|cachyos))?(-headers)?",
    "driver": r"(amdxdna|amdgpu-dkms)[\w.+-]*",
    "firmware": r"firmware-amd-graphics|amd-gpu-firmware|linux-firmware(-other|-amd[\w-]*)?",
    "xrt": r"(lib|python3-)?xrt[\w.+-]*",
    "vulkan": r"mesa-vulkan-drivers|vulkan-radeon|libvulkan1|vulkan-(icd-)?loader|libdrm-amdgpu1",
    "rocm": r"((amd)?rocm|(lib)?rocblas|libamdhip|hip-runtime|libhsa-runtime|hsa-rocr)[\w.+-]*",
    "application": r"(lemonade|fastflowlm|ollama|llama[.-]cpp)[\w.+-]*",
}
# A new version of these does nothing until the next boot.
LOADED_AT_BOOT = ("kernel", "driver", "firmware")
# dpkg adds the architecture to a package that can be installed for several.
NAME = rf"({'|'.join(AREAS.values())})(:\w+)?"
VERSION = r"\w[\w.+~:^-]*"


def area_of(package: str) -> str:
    """Return a package's area, or "" if it is not of the stack."""
    name = package.partition(":")[0]
    return next((area for area, names in AREAS.items() if re.fullmatch(names, name)), "")


def is_well_formed(package: str, version: str) -> bool:
    """Tell whether these are safe to give to a package manager. A record may be anyone's."""
    return bool(re.fullmatch(NAME, package) and re.fullmatch(VERSION, version))


def versions_in(listing: str) -> dict[str, str]:
    """Parse lines that end with a package's name and its version."""
    rows = (line.split()[-2:] for line in listing.splitlines())
    return {row[0].removesuffix(":amd64"): row[1] for row in rows if len(row) == 2}


def packages_of_kernel(release: str) -> list[str]:
    """Return apt's packages for a Linux release. Only some of Ubuntu's have the second."""
    is_release = re.fullmatch(r"[0-9][\w.+~-]*", release)
    return [f"linux-image-{release}", f"linux-modules-extra-{release}"] if is_release else []
