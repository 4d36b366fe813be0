"""Starts a server for one chat, where no running one will do."""

from contextlib import ExitStack
from typing import Literal

from gemma3n_setup.cli import npu_choice, obtaining, options, running, terminal
from gemma3n_setup.cli.chat_options import ServerOptions
from gemma3n_setup.inference.chat.client import Client
from gemma3n_setup.inference.fastflowlm import serving as npu_serving
from gemma3n_setup.inference.fastflowlm.installation import Installation
from gemma3n_setup.inference.llama_cpp.serving import serve_privately
from gemma3n_setup.profiles.loader import applied_or_named
from gemma3n_setup.profiles.npu_models import senses_of
from gemma3n_setup.profiles.profile import ServiceChoice

# A client, the model's name, and its device.
Started = tuple[Client, str, Literal["cpu", "igpu", "npu"]]


def start_for_chat(wanted: ServerOptions, started: ExitStack) -> Started:
    """Start FastFlowLM or llama-server. It runs until `started` is closed."""
    profile = applied_or_named(wanted.profile)
    private = ServiceChoice(context=profile.service.context)
    private = options.with_service_options(private, {"context": wanted.context})
    if wanted.device is options.Device.NPU:
        return _on_npu(npu_choice.as_asked("chat", profile, wanted.model), private, started)

    choice = (wanted.model, wanted.profile, wanted.llama_server, wanted.yes)
    here, _ = running.prepare("chat", *choice)
    is_auto = wanted.device is options.Device.AUTO
    if is_auto and (found := npu_choice.if_better(here, private)):
        return _on_npu(found, private, started)
    encoder = obtaining.encoder(wanted.mmproj, wanted.model, here.profile, wanted.yes)
    changes: dict[str, object] = {"context": wanted.context, "embeddings": False}
    if wanted.model:  # the profile's flags are for the profile's model
        changes["flags"] = []
    service = options.with_service_options(here.profile.service, changes)
    with terminal.working("Starting") as say:
        served = started.enter_context(serve_privately(here, service, encoder, wanted.cpu, say))
    if served.why_cpu:
        running.warn_of_fallback(served.why_cpu)
    return Client(served.server.address, served.server.key), served.alias, served.device


def _on_npu(found: Installation, service: ServiceChoice, started: ExitStack) -> Started:
    with terminal.working(f"Loading {found.model}"):
        served = started.enter_context(npu_serving.serve_privately(found, service.context))
    return Client(served.server.address, "", senses_of(found.model)), found.model, "npu"
