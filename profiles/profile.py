"""What a profile may say. docs/profiles.md explains each key."""

import re

import msgspec

from gemma3n_setup.common.text import nearest
from gemma3n_setup.profiles.knowledge import Record, repositories
from gemma3n_setup.profiles.sizes import format_size, parse_size

# XRT locks a 64 MiB heap on opening the NPU. FastFlowLM's validator asks for this much.
MEMLOCK_FLOOR = 100 << 20
SMALLEST_GTT = 1 << 30
# In the order of the driver's numbers, under xrt-smi's names.
NPU_MODES = ("default", "powersaver", "balanced", "performance", "turbo")
POWER_PROFILES = ("power-saver", "balanced", "performance")
GFX_VERSION = re.compile(r"[0-9]{1,2}\.[0-9]{1,3}\.[0-9]{1,3}")


class KernelChoice(Record, frozen=True):
    upgrade: bool = True
    require_trial: bool = True


class RocmChoice(Record, frozen=True):
    install: bool = True


class OverrideChoice(Record, frozen=True):
    version: str = "auto"
    force: bool = False

    def __post_init__(self) -> None:
        if self.version != "auto" and not GFX_VERSION.fullmatch(self.version):
            raise ValueError(f'version {self.version!r} is neither "auto" nor like "11.0.0"')


class MemlockChoice(Record, frozen=True):
    limit: str = "unlimited"

    def __post_init__(self) -> None:
        if parse_size(self.limit) < MEMLOCK_FLOOR:
            raise ValueError(f"the NPU needs a limit of at least {format_size(MEMLOCK_FLOOR)}")


class NpuKernelChoice(Record, frozen=True):
    build: bool = True
    wheels: str = ""


class Budgets(Record, frozen=True):
    system_memory: str = ""
    vram: str = ""

    def __post_init__(self) -> None:
        for budget in filter(None, (self.system_memory, self.vram)):
            parse_size(budget)


class Tuning(Record, frozen=True):
    gtt: str = ""
    npu_power: str = ""
    platform_profile: str = ""

    def __post_init__(self) -> None:
        if self.gtt not in ("", "auto") and parse_size(self.gtt) < SMALLEST_GTT:
            raise ValueError(f"gtt: the desktop needs at least {format_size(SMALLEST_GTT)}")
        for key, choices in (("npu_power", NPU_MODES), ("platform_profile", POWER_PROFILES)):
            if (value := getattr(self, key)) not in ("", *choices):
                raise ValueError(
                    f"{key} cannot be {value!r}. Did you mean {nearest(value, choices)}?"
                    f" Choose from {', '.join(choices)}"
                )


class Mirror(Record, frozen=True):
    uri: str = ""
    key_url: str = ""
    fingerprint: str = ""

    def __post_init__(self) -> None:
        for address in filter(None, (self.uri, self.key_url)):
            if not re.fullmatch(r"(https?|file):[!-~]+", address):
                raise ValueError(f"{address!r} is not an http, https or file address")
        if not re.fullmatch(r"([0-9A-Fa-f]{40})?", self.fingerprint.replace(" ", "")):
            raise ValueError("a fingerprint has 40 hexadecimal digits")


class Profile(Record, frozen=True):
    name: str = "default"
    description: str = ""
    proxy: str = ""
    no_proxy: str = ""
    ca_bundle: str = ""
    pip_index: str = ""
    conda_channel: str = ""
    llama_server: str = ""
    kernel: KernelChoice = KernelChoice()
    rocm: RocmChoice = RocmChoice()
    hsa_override: OverrideChoice = OverrideChoice()
    memlock: MemlockChoice = MemlockChoice()
    npu_kernel: NpuKernelChoice = NpuKernelChoice()
    budgets: Budgets = Budgets()
    tuning: Tuning = Tuning()
    repositories: dict[str, Mirror] = {}

    def __post_init__(self) -> None:
        if unknown := sorted(self.repositories.keys() - repositories().keys()):
            likeliest = nearest(unknown[0], repositories())
            raise ValueError(
                f"there is no repository {unknown[0]!r}. Did you mean {likeliest}?"
                f" Choose from {', '.join(repositories())}"
            )

    def without_network(self) -> "Profile":
        """These addresses may hold passwords, so they stay out of world-readable files."""
        return msgspec.structs.replace(self, proxy="", no_proxy="", pip_index="", conda_channel="")


class AppliedProfile(msgspec.Struct, frozen=True):
    """What setup last ran with. Later commands default to it."""

    version: int
    profile: Profile
