"""Defines what a profile may say. docs/profiles.md explains each key."""

import ipaddress
import re
from collections.abc import Collection

import msgspec
from msgspec.structs import force_setattr

from gemma3n_setup.common.text import nearest
from gemma3n_setup.profiles.add_ons import tidied_names, with_those_needed
from gemma3n_setup.profiles.downloads import ADDRESS, Replacement, downloads
from gemma3n_setup.profiles.knowledge import Record, repositories
from gemma3n_setup.profiles.models import encoder_name
from gemma3n_setup.profiles.npu_models import TAG
from gemma3n_setup.profiles.server_flags import require_passable
from gemma3n_setup.profiles.sizes import format_size, parse_size

# XRT locks a 64 MiB heap on opening the NPU. FastFlowLM's validator asks for this much.
MEMLOCK_FLOOR = 100 << 20
USUAL_MODEL = "E2B"
SMALLEST_GTT = 1 << 30
# In the order of the driver's numbers, under xrt-smi's names.
NPU_MODES = ("default", "powersaver", "balanced", "performance", "turbo")
POWER_PROFILES = ("power-saver", "balanced", "performance")
RUNTIMES = ("auto", "upstream", "conda-forge")
KERNEL_ROUTES = ("auto", "ready-made", "compile")
DEVICES = ("igpu", "npu", "auto")
CONTEXTS = (256, 1 << 20)
GFX_VERSION = re.compile(r"[0-9]{1,2}\.[0-9]{1,3}\.[0-9]{1,3}")


def _size(key: str, text: str) -> float:
    """Parse a size. An error begins with the key, and the loader adds the table and the file."""
    try:
        return parse_size(text)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _require_one_line(**values: str) -> None:
    """Refuse a value that would break out of its line in a systemd unit or a record."""
    for key, value in values.items():
        if not value.isprintable():
            raise ValueError(f"{key}: it holds a line break or a control character")


def _require_one_of(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(
            f"{key}: it cannot be {value!r}. Did you mean {nearest(value, choices)}?"
            f" Choose from {', '.join(choices)}"
        )


def _require_address(key: str, address: str) -> None:
    if address and not ADDRESS.fullmatch(address):
        raise ValueError(f"{key}: {address!r} is not an http, https or file address")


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
            raise ValueError(f'version: {self.version!r} is neither "auto" nor like "11.0.0"')


class MemlockChoice(Record, frozen=True):
    limit: str = "unlimited"

    def __post_init__(self) -> None:
        if _size("limit", self.limit) < MEMLOCK_FLOOR:
            raise ValueError(f"limit: the NPU needs at least {format_size(MEMLOCK_FLOOR)}")


class NpuKernelChoice(Record, frozen=True):
    build: bool = True
    wheels: str = ""
    route: str = "auto"

    def __post_init__(self) -> None:
        _require_one_of("route", self.route, KERNEL_ROUTES)


class Budgets(Record, frozen=True):
    system_memory: str = ""
    vram: str = ""

    def __post_init__(self) -> None:
        for key in ("system_memory", "vram"):
            if budget := getattr(self, key):
                _size(key, budget)


class Tuning(Record, frozen=True):
    gtt: str = ""
    npu_power: str = ""
    platform_profile: str = ""

    def __post_init__(self) -> None:
        if self.gtt not in ("", "auto") and _size("gtt", self.gtt) < SMALLEST_GTT:
            raise ValueError(f"gtt: the desktop needs at least {format_size(SMALLEST_GTT)}")
        for key, choices in (("npu_power", NPU_MODES), ("platform_profile", POWER_PROFILES)):
            if value := getattr(self, key):
                _require_one_of(key, value, choices)


class ModelChoice(Record, frozen=True):
    name: str = ""
    mmproj: str = ""

    def __post_init__(self) -> None:
        _require_one_line(name=self.name, mmproj=self.mmproj)


class FastFlowLmChoice(Record, frozen=True):
    model: str = ""

    def __post_init__(self) -> None:
        if self.model and not TAG.fullmatch(self.model):
            raise ValueError(f'model: {self.model[:100]!r} is not a tag such as "gemma4-it:e2b"')


class ServiceChoice(Record, frozen=True):
    enable: bool = False
    host: str = "127.0.0.1"
    port: int = 8080
    context: int = 8192
    api_key_file: str = ""
    embeddings: bool = False
    metrics: bool = False
    # For llama-server, after ours.
    flags: tuple[str, ...] = ()
    device: str = "igpu"

    def __post_init__(self) -> None:
        try:
            require_passable(self.flags)
        except ValueError as error:
            raise ValueError(f"flags: {error}") from None
        _require_one_line(api_key_file=self.api_key_file)
        try:
            ipaddress.ip_address(self._address)
        except ValueError:
            raise ValueError(f'host: {self.host!r} is not an address such as "0.0.0.0"') from None
        if not 0 < self.port < 1 << 16:
            raise ValueError("port: it is from 1 to 65535")
        if not CONTEXTS[0] <= self.context <= CONTEXTS[1]:
            raise ValueError(f"context: it is from {CONTEXTS[0]} to {CONTEXTS[1]} tokens")
        _require_one_of("device", self.device, DEVICES)
        if self.device == "npu" and self.why_not_npu:
            raise ValueError(f"device: it cannot be npu, since {self.why_not_npu}")

    @property
    def why_not_npu(self) -> str:
        """Say which of these choices FastFlowLM cannot honour, or return ""."""
        if self.api_key_file or not self.is_local:
            return "FastFlowLM checks no API key, and so stays on loopback without one"
        if self.embeddings or self.metrics or self.flags:
            return "embeddings, metrics and further flags are for llama.cpp"
        return ""

    @property
    def _address(self) -> str:
        return "127.0.0.1" if self.host == "localhost" else self.host.replace("%", "?")  # no zones

    @property
    def is_local(self) -> bool:
        return ipaddress.ip_address(self._address).is_loopback

    @property
    def endpoint(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}/v1"


class GuardChoice(Record, frozen=True):
    enable: bool = True


class Mirror(Record, frozen=True):
    uri: str = ""
    key_url: str = ""
    fingerprint: str = ""

    def __post_init__(self) -> None:
        _require_address("uri", self.uri)
        _require_address("key_url", self.key_url)
        if not re.fullmatch(r"([0-9A-Fa-f]{40})?", self.fingerprint.replace(" ", "")):
            raise ValueError("fingerprint: it has 40 hexadecimal digits")


class Profile(Record, frozen=True):
    name: str = "default"
    description: str = ""
    proxy: str = ""
    no_proxy: str = ""
    ca_bundle: str = ""
    pip_index: str = ""
    conda_channel: str = ""
    hub_endpoint: str = ""
    llama_server: str = ""
    kernel: KernelChoice = KernelChoice()
    rocm: RocmChoice = RocmChoice()
    hsa_override: OverrideChoice = OverrideChoice()
    memlock: MemlockChoice = MemlockChoice()
    npu_kernel: NpuKernelChoice = NpuKernelChoice()
    budgets: Budgets = Budgets()
    tuning: Tuning = Tuning()
    model: ModelChoice = ModelChoice()
    service: ServiceChoice = ServiceChoice()
    repositories: dict[str, Mirror] = {}
    runtime: str = "auto"
    download_mirror: str = ""
    downloads: dict[str, Replacement] = {}
    add_ons: tuple[str, ...] = ()
    fastflowlm: FastFlowLmChoice = FastFlowLmChoice()
    guard: GuardChoice = GuardChoice()

    def __post_init__(self) -> None:
        try:
            force_setattr(self, "add_ons", tidied_names(self.add_ons))
        except ValueError as error:
            raise ValueError(f"add_ons: {error}") from None
        _require_one_of("runtime", self.runtime, RUNTIMES)
        _require_address("download_mirror", self.download_mirror)
        for name in self.downloads:
            _require_one_of("downloads", name, downloads())
        if unknown := sorted(self.repositories.keys() - repositories().keys()):
            likeliest = nearest(unknown[0], repositories())
            raise ValueError(
                f"repositories: there is no repository {unknown[0]!r}. Did you mean {likeliest}?"
                f" Choose from {', '.join(repositories())}"
            )

    @property
    def model_name(self) -> str:
        """Return the model for llama.cpp. If a service needs one and none is named, the usual."""
        is_needed = self.service.enable and not self.serves_on_npu
        return self.model.name or (USUAL_MODEL if is_needed else "")

    @property
    def serves_on_npu(self) -> bool:
        return self.service.enable and self.service.device == "npu"

    @property
    def wanted_add_ons(self) -> tuple[str, ...]:
        """Return the add-ons that are named, and those that they or the service need."""
        return with_those_needed((*self.add_ons, *(["fastflowlm"] if self.serves_on_npu else [])))

    @property
    def encoder_name(self) -> str:
        """Return the profile's encoder, or else the one that the catalogue pins for its model."""
        return self.model.mmproj or encoder_name(self.model_name)

    def without_network(self) -> "Profile":
        """Return a copy without proxy and mirror addresses, which may hold passwords."""
        mirrors = ("pip_index", "conda_channel", "hub_endpoint", "download_mirror")
        return msgspec.structs.replace(self, **dict.fromkeys(("proxy", "no_proxy", *mirrors), ""))


class AppliedProfile(msgspec.Struct, frozen=True):
    """Holds the profile that setup last ran with. Later commands default to it."""

    version: int
    profile: Profile
    # Whom it ran for. Earlier releases did not record that.
    users: list[str] = []
