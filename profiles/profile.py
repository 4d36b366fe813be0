"""What a profile may say. docs/profiles.md explains each key."""

import re

import msgspec

from gemma3n_setup.profiles.knowledge import Record, repositories
from gemma3n_setup.profiles.sizes import format_size, parse_size

# XRT locks a 64 MiB heap on opening the NPU. FastFlowLM's validator asks for this much.
MEMLOCK_FLOOR = 100 << 20
GFX_VERSION = re.compile(r"[0-9]{1,2}\.[0-9]{1,3}\.[0-9]{1,3}")


class KernelChoice(Record, frozen=True):
    upgrade: bool = True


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
    repositories: dict[str, Mirror] = {}

    def __post_init__(self) -> None:
        if unknown := sorted(self.repositories.keys() - repositories().keys()):
            known = ", ".join(repositories())
            raise ValueError(f"there is no repository {unknown[0]!r}; choose from {known}")

    def without_network(self) -> "Profile":
        """These addresses may hold passwords, so they stay out of world-readable files."""
        return msgspec.structs.replace(self, proxy="", no_proxy="", pip_index="", conda_channel="")


class AppliedProfile(msgspec.Struct, frozen=True):
    """What setup last ran with. Later commands default to it."""

    version: int
    profile: Profile
