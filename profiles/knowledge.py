"""Gives typed access to the TOML files beside this one."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

HERE = Path(__file__).parent
T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class NpuChip(Record, frozen=True):
    family: str
    device: int
    revision: int
    architecture: Literal["npu1", "npu2"]
    firmware_folder: str
    good_firmware: str = "0"
    # Anything older is legacy firmware, which cannot take the command lists of Linux 7.
    first_current_firmware: str = "0"

    @property
    def firmware_download(self) -> str:
        """Return the name of the pinned download that is this chip's npu_7.sbin."""
        return f"npu-firmware-{self.firmware_folder}"


class IgpuChip(Record, frozen=True):
    devices: list[int]
    gfx: str
    overrides: list[str]
    bad_mes_firmware: list[int] = []


class Chips(Record, frozen=True):
    later_npus: list[int]
    npus: list[NpuChip]
    igpus: list[IgpuChip]


class PackageSet(Record, frozen=True):
    packages: list[str]
    repository: str | None = None


class Distribution(Record, frozen=True):
    id: str
    name: str
    firmware: PackageSet
    vulkan: PackageSet
    # Empty for any release.
    version: str = ""
    codename: str = ""
    amd_name: str = ""
    # Without one, setup changes neither the kernel nor the boot loader.
    kernel: PackageSet | None = None
    xrt: PackageSet | None = None
    # The distribution's own ROCm, in place of AMD's.
    rocm: PackageSet | None = None
    rocm_prefix: str = ""
    # What brings Python's venv module, where Python comes without it.
    venv: list[str] = []
    # Where setup leaves /boot alone, how its owner rebuilds the initramfs.
    rebuild_initramfs: str = ""
    # Derivatives that bring a kernel of their own, and those that setup cannot change at all.
    with_own_kernel: list[str] = []
    not_for: list[str] = []
    dkms: PackageSet | None = None
    # Upgraded with the kernel where it is installed, or DKMS modules would be left behind.
    kernel_headers: str | None = None
    # Whether `firmware` is known to ship npu_7.sbin.
    firmware_is_current: bool = False
    # These name it in ID_LIKE, but neither its plan nor its remedies fit them.
    unlike: list[str] = []
    # These follow it, whatever else their ID_LIKE names.
    also_for: list[str] = []
    # The package that keeps NVIDIA's ready-built modules in step with `kernel`, for a $driver.
    nvidia_modules: str = ""
    # For the add-ons. The libraries are those that FastFlowLM's portable release does not bring.
    fastflowlm_libraries: PackageSet = PackageSet([])
    xrt_headers: PackageSet = PackageSet([])
    # Lemonade itself, or else what the package file of `lemonade_download` needs first.
    lemonade: PackageSet | None = None
    lemonade_download: str = ""


class Repository(Record, frozen=True):
    title: str
    suite: str
    components: list[str]
    uri: str = ""
    origin: str = ""
    key_url: str = ""
    fingerprint: str = ""
    allow: list[str] = []
    deny: list[str] = []
    # The files that the third party's own instructions write.
    source_name: str = ""
    keyring_name: str = ""


class KernelPins(Record, frozen=True):
    floor: str
    first_in_tree: str
    first_with_current_firmware: str
    first_for_dkms: str = "0"
    last_for_dkms: str = "0"


class RocmPins(Record, frozen=True):
    floor: str
    floor_for_gfx1151: str
    version: str
    prefix: str
    size: str
    install: PackageSet


class CompilerPins(Record, frozen=True):
    requirements: list[str]
    find_links: list[str]

    @property
    def identity(self) -> str:
        return " ".join(self.requirements)


class Pins(Record, frozen=True):
    kernel: KernelPins
    rocm: RocmPins
    npu_compiler: CompilerPins


class LockedPackage(Record, frozen=True):
    file: str
    size: int
    sha256: str


class RuntimeLock(Record, frozen=True):
    build: str
    channel: str
    packages: list[LockedPackage]

    @property
    def folder_name(self) -> str:
        hashes = "".join(package.sha256 for package in self.packages)
        return f"llama.cpp-{self.build}-{hashlib.sha256(hashes.encode()).hexdigest()[:8]}"

    @property
    def download_bytes(self) -> int:
        return sum(package.size for package in self.packages)

    @property
    def room_bytes(self) -> int:
        return 1_300_000_000  # the archives, and 933 MB unpacked


class KnownFailure(Record, frozen=True):
    sign: str
    cause: str
    next_step: str


def load(path: Path, shape: type[T]) -> T:
    return msgspec.toml.decode(path.read_bytes(), type=shape)


@cache
def chips() -> Chips:
    return load(HERE / "chips.toml", Chips)


@cache
def distributions() -> list[Distribution]:
    return load(HERE / "distributions.toml", dict[str, list[Distribution]])["distributions"]


@cache
def repositories() -> dict[str, Repository]:
    return load(HERE / "repositories.toml", dict[str, dict[str, Repository]])["repositories"]


@cache
def task_failures() -> list[KnownFailure]:
    return load(HERE / "task_failures.toml", dict[str, list[KnownFailure]])["failures"]


@cache
def error_translations() -> dict[str, list[str]]:
    """Return the C library's error messages in other languages, by their English."""
    return load(HERE / "error_translations.toml", dict[str, list[str]])


@cache
def pins() -> Pins:
    return load(HERE / "pins.toml", Pins)


@cache
def runtime_lock() -> RuntimeLock:
    return load(HERE / "runtime.lock.toml", RuntimeLock)
