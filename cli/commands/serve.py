"""Defines the `serve` command."""

import os
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace
from typer import Argument, Option

from gemma3n_setup.cli import options
from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.inference.llama_cpp import notices
from gemma3n_setup.inference.llama_cpp.addresses import PortTaken
from gemma3n_setup.inference.llama_cpp.api_key import key_file_for
from gemma3n_setup.profiles import npu_models
from gemma3n_setup.profiles.loader import applied_or_named
from gemma3n_setup.profiles.profile import ServiceChoice


def serve(
    flags: Annotated[
        list[str] | None, Argument(metavar="[-- FLAG...]", help="Further flags for llama-server.")
    ] = None,
    model: options.Model = None,
    host: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Default: 127.0.0.1. Any other machine needs an API key."),
    ] = None,
    port: Annotated[int | None, Option(help="Default: 8080.")] = None,
    context: options.ContextLength = None,
    api_key_file: Annotated[
        Path | None, Option(metavar="FILE", help="Default: none on loopback, else a new one.")
    ] = None,
    mmproj: options.Encoder = None,
    embeddings: Annotated[bool | None, Option(help="Answer at /v1/embeddings.")] = None,
    metrics: Annotated[bool | None, Option(help="Answer Prometheus at /metrics.")] = None,
    device: options.DeviceName = None,
    cpu: options.CpuOnly = False,
    install: Annotated[
        bool, Option("--install", help="Run it as a systemd service, now and at each boot.")
    ] = False,
    uninstall: Annotated[bool, Option("--uninstall", help="Remove that service.")] = False,
    yes: options.Yes = False,
    profile: options.ProfileName = None,
    llama_server: options.LlamaServer = None,
    as_json: options.AsJson = False,
    key_only: Annotated[bool, Option("--key-only", hidden=True)] = False,
) -> None:
    """Serve a model over an OpenAI-compatible API, with the tuned settings."""
    if install + uninstall + cpu > 1:
        raise BadInput("--install, --uninstall and --cpu do not go together.")
    stored = applied_or_named(profile)
    if device is None and _asks_for_llama_cpp(stored.service.device, model, mmproj, cpu):
        device = options.Device.IGPU
    options.require_fit_for_device(device or stored.service.device, model, mmproj, cpu)
    key_file = str(api_key_file.absolute()) if api_key_file else None
    given = {
        "host": host,
        "port": port,
        "context": context,
        "api_key_file": key_file,
        "embeddings": embeddings,
        "metrics": metrics,
        "flags": [_anchored(word) for word in flags] if flags else None,
        "device": device and device.value,
    }
    service = options.with_service_options(stored.service, given)
    if key_only:  # the service cannot write to its user's home, so this runs before it
        key_file_for(service)
        return
    if install or uninstall:
        from gemma3n_setup.cli.commands.service import change_service

        wanted = replace(service, enable=True) if install else ServiceChoice()
        raise typer.Exit(change_service(wanted, model, mmproj, profile, llama_server, yes, as_json))
    from gemma3n_setup.cli import foreground, npu_choice, obtaining, running

    try:
        if service.device == "npu":
            foreground.serve_on_npu(npu_choice.as_asked("serve", stored, model), service, as_json)
        here, _ = running.prepare("serve", model, profile, llama_server, yes)
        if service.device == "auto" and (found := npu_choice.if_better(here, service)):
            foreground.serve_on_npu(found, service, as_json)
        encoder = obtaining.encoder(mmproj, model, here.profile, yes)
        foreground.serve_with_llama_cpp(here, service, encoder, cpu, as_json)
    except PortTaken as taken:
        raise Failure(f"{taken} {_who_listens(service.port)}") from taken


def _asks_for_llama_cpp(stored: str, model: str | None, mmproj: str | None, cpu: bool) -> bool:
    """Tell whether the options overrule the device that the profile names."""
    is_gguf = mmproj or (model and model not in npu_models.KNOWN)
    return cpu or bool(stored == "npu" and is_gguf)


def _anchored(word: str) -> str:
    """Make a flag's value absolute if it names a file, since llama-server starts in /."""
    is_file = ("." in word or "/" in word) and os.path.isfile(word)  # noqa: PTH113 (it never raises)
    return str(Path(word).absolute()) if is_file else word


def _who_listens(port: int) -> str:
    """Say what has a port, as far as we know, and what to do."""
    found = next((one for one in notices.running_servers() if one.port == port), None)
    installed = applied_or_named(None).service
    is_the_services = installed.enable and installed.port == port and not notices.is_service()
    if found.is_service if found else is_the_services:
        return (
            "That is the port of gemma3n-serve.service, and gemma3n-setup chat talks to it. Give"
            " another --port, or stop it with: sudo systemctl stop gemma3n-serve"
        )
    other = f"Another gemma3n-setup serve has {found.model} there. " if found else ""
    return f"{other}Give another --port."
