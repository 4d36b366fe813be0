"""Defines the options that several commands share."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from typer import Option

from gemma3n_setup.cli.paths import file_to_write
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.profiles.add_ons import tidied_names
from gemma3n_setup.profiles.npu_models import KNOWN, TAG
from gemma3n_setup.profiles.profile import Profile, ServiceChoice
from gemma3n_setup.profiles.runtime_builds import with_callers_runtime
from gemma3n_setup.provision.local.reboot_choice import Reboot


class Device(StrEnum):
    IGPU = "igpu"
    NPU = "npu"
    AUTO = "auto"


Form = TypeVar("Form", bound=StrEnum)
AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before going ahead.")]
ProfileName = Annotated[
    str | None,
    Option(
        "--profile",
        metavar="P",
        help="default, minimal, laptop, performance, large-model, 780m-96gb or a TOML file."
        " Without it: the one setup last used.",
    ),
]
UserName = Annotated[
    str | None,
    Option("--user", metavar="U", help="Who will run models. Without it: you, or who called sudo."),
]
GoalName = Annotated[
    str | None,
    Option(
        "--for",
        metavar="GOAL",
        help="Judge for one goal: gemma3n, npu, igpu, rocm, ollama, lemonade, fastflowlm,"
        " llama-cpp, pytorch, vitis-ai or iron.",
    ),
]
OutputFile = Annotated[
    Path | None,
    Option(metavar="FILE", parser=file_to_write, help="Write that format to a file, atomically."),
]
Replay = Annotated[
    str | None,
    Option(
        "--from", metavar="SNAPSHOT", help="Use a snapshot file, or example:NAME, not this machine."
    ),
]
LlamaServer = Annotated[
    Path | None, Option("--llama-server", metavar="PATH", help="Use this llama-server.")
]
NpuKernel = Annotated[
    Path | None, Option("--npu-kernel", metavar="DIR", help="Use an NPU kernel built elsewhere.")
]
MODEL_HELP = "E2B, gemma-4-E4B, OWNER/REPOSITORY:Q8_0, a hub address, tiny, or a GGUF file."
SmokeModel = Annotated[
    str | None, Option("--model", metavar="M", help=f"In place of the tiny model: {MODEL_HELP}")
]
Model = Annotated[
    str | None, Option("--model", metavar="M", help=f"{MODEL_HELP} Default: the profile's, or E2B.")
]
Encoder = Annotated[
    str | None,
    Option(
        "--mmproj",
        metavar="M",
        help="An image or sound encoder: a file, or OWNER/REPOSITORY/FILE. Default: the model's.",
    ),
]
ContextLength = Annotated[int | None, Option("--context", help="In tokens. Default: 8192.")]
CpuOnly = Annotated[bool, Option("--cpu", help="Leave the iGPU alone.")]
DeviceName = Annotated[
    Device | None,
    Option(
        "--device",
        help="npu runs FastFlowLM, where --model is a tag such as gemma3:1b. auto goes by what"
        " bench has measured.",
    ),
]
AddOns = Annotated[
    list[str] | None,
    Option(
        "--with", metavar="ADD-ON", help="Also fastflowlm, lemonade or iron. Repeat it for several."
    ),
]
KitFolder = Annotated[
    Path | None,
    Option("--kit", metavar="DIR", help="Use this offline kit, and its profile, and no network."),
]
PromptTokens = Annotated[int, Option(min=16, max=8192, help="The length of the test prompt.")]
DecodeTokens = Annotated[int, Option(min=1, max=1024, help="The length of the test reply.")]
Repeats = Annotated[int, Option(min=2, max=100, help="Timed runs of each.")]
Retry = Annotated[bool, Option("--retry", help="Try again what failed: the NPU kernel, or a boot.")]
ForceUpdate = Annotated[
    bool, Option("--force-update", help="Use this gemma3n-setup even if it is older, or unproven.")
]
WhenToReboot = Annotated[
    Reboot | None,
    Option(
        "--reboot",
        help="Setup carries on by itself afterwards. Default: ask, or later with --yes.",
    ),
]


def with_server(profile: Profile, server: Path | None) -> Profile:
    """Apply the caller's choice of llama.cpp: --llama-server, and GEMMA3N_RUNTIME."""
    profile = with_callers_runtime(profile)
    return (
        msgspec.structs.replace(profile, llama_server=str(server.absolute())) if server else profile
    )


def with_add_ons(profile: Profile, typed: list[str] | None) -> Profile:
    """Return the profile with the add-ons of --with, beside its own."""
    return msgspec.structs.replace(
        profile, add_ons=add_ons_named([*profile.add_ons, *(typed or ())])
    )


def add_ons_named(typed: list[str]) -> tuple[str, ...]:
    try:
        return tidied_names(typed)
    except ValueError as error:
        raise BadInput(f"--with: {error}.") from error


def require_fit_for_device(
    device: str | None, model: str | None, mmproj: str | None, cpu: bool
) -> None:
    """Refuse the options that do not go with --device."""
    if cpu and device in (Device.NPU, Device.AUTO):
        raise BadInput(f"--cpu does not go with --device {device}.")
    if device == Device.NPU and mmproj:
        raise BadInput("--mmproj is for llama.cpp. FastFlowLM's models bring their own encoders.")
    if device == Device.NPU and model and not TAG.fullmatch(model):
        raise BadInput(
            "The NPU runs FastFlowLM's own models, and it has no Gemma 3n. Name one by its tag,"
            f" such as: {', '.join(KNOWN)}."
        )


def with_service_options(service: ServiceChoice, given: Mapping[str, object]) -> ServiceChoice:
    """Replace the profile's values by the options that were given, and check them."""
    changes = {key: value for key, value in given.items() if value is not None}
    try:
        return msgspec.convert(msgspec.structs.asdict(service) | changes, ServiceChoice)
    except msgspec.ValidationError as error:
        key, _, problem = str(error).partition(": ")
        option = "After --" if key == "flags" else f"--{key.replace('_', '-')}"
        raise BadInput(f"{option}: {problem}.") from error


def chosen_format(kinds: type[Form], form: Form | None, as_json: bool, output: Path | None) -> Form:
    if as_json and form not in (None, "json"):
        raise BadInput(f"--json does not go with --format {form}.")
    form = kinds("json" if as_json else form or "text")
    if output and form == "text":
        others = " or ".join(kind for kind in kinds if kind != form)
        raise BadInput(f"--output needs --format {others}.")
    return form
