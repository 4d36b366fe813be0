"""Chooses a running server for a chat, so that no second copy of the model is loaded."""

from pathlib import Path

from gemma3n_setup.inference.chat.client import Client
from gemma3n_setup.inference.llama_cpp.api_key import read_key
from gemma3n_setup.inference.llama_cpp.notices import Notice, running_servers
from gemma3n_setup.profiles.npu_models import senses_of


def suitable_server(
    model: str | None, encoder: str | None, cpu_only: bool, device: str | None = None
) -> Notice | None:
    """Return a running server that has what was asked for. None leaves that choice open."""
    for notice in running_servers():
        if notice.device == "npu":
            suits = device != "igpu" and model in (None, notice.model) and not (cpu_only or encoder)
        else:
            is_on_device = device != "npu" and (notice.device == "cpu" or not cpu_only)
            files = ((notice.model_file, model), (notice.encoder_file, encoder))
            suits = is_on_device and all(_is_named(*pair) for pair in files)
        if suits and notice.can_chat:
            return notice
    return None


def client_for(notice: Notice) -> Client:
    key = read_key(Path(notice.api_key_file)) if notice.api_key_file else ""
    return Client(notice.address, key, senses_of(notice.model) if notice.device == "npu" else None)


def _is_named(file: str | None, name: str | None) -> bool:
    """Tell whether a name leads to this file. Where no name was given, any file will do."""
    if not name:
        return True
    from gemma3n_setup.inference.models import cache
    from gemma3n_setup.profiles.models import HubName, parse_name

    parsed = parse_name(name)
    path = cache.find(parsed) if isinstance(parsed, HubName) else parsed or cache.tiny()
    return path is not None and str(path.resolve()) == file
