"""Holds the options with which `chat` chooses its server."""

from dataclasses import dataclass
from pathlib import Path

from gemma3n_setup.cli import options


@dataclass(frozen=True)
class ServerOptions:
    """Holds the options that choose a server, or describe the one to start."""

    model: str | None
    mmproj: str | None
    cpu: bool
    context: int | None
    profile: str | None
    llama_server: Path | None
    yes: bool
    device: options.Device | None
