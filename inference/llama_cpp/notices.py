"""Lets other commands find the servers that are running, without asking whatever has a port.

Each `serve` keeps a notice locked for as long as it lives, so one that a killed process left
counts for nothing.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import UNPARSABLE
from gemma3n_setup.common.files import write_atomically

LONGEST_NOTICE = 1 << 16


class Notice(msgspec.Struct, kw_only=True):
    """Describes a server that is ready."""

    version: int = 1
    # Such as http://127.0.0.1:8080
    address: str
    port: int
    model: str
    # Empty for FastFlowLM.
    model_file: str
    encoder_file: str | None
    device: Literal["cpu", "igpu", "npu"]
    api_key_file: str | None
    # Not if it serves embeddings.
    can_chat: bool
    is_service: bool
    # Of `serve` itself. An earlier release's notice has none.
    pid: int = 0


def is_service() -> bool:
    """Tell whether this process is gemma3n-serve.service."""
    return os.environ.get("RUNTIME_DIRECTORY") == str(paths.SERVICE_RUNTIME)


def _own_folder() -> Path:
    return paths.user_state() / "servers"


@contextmanager
def posted(notice: Notice, warn: Callable[[str], None]) -> Iterator[None]:
    """Show a notice while the block runs. Where none can be written, the server goes unlisted."""
    folder = paths.SERVICE_RUNTIME if notice.is_service else _own_folder()
    path = folder / f"{os.getpid()}.json"
    with ExitStack() as cleanup:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, msgspec.json.encode(notice))
            held = cleanup.enter_context(path.open("rb"))
        except OSError as error:
            warn(f"chat will not find this server. Cannot write {path}: {error.strerror}.")
        else:
            fcntl.flock(held, fcntl.LOCK_EX)
            cleanup.callback(path.unlink, missing_ok=True)
        yield


def running_servers() -> list[Notice]:
    """Return the caller's own servers, and then the service, if the caller may use it."""
    files = (*sorted(_own_folder().glob("*.json")), *paths.SERVICE_RUNTIME.glob("*.json"))
    return [notice for notice in map(_read_if_held, files) if notice]


def _read_if_held(path: Path) -> Notice | None:
    with suppress(OSError, *UNPARSABLE), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            notice = msgspec.json.decode(file.read(LONGEST_NOTICE), type=Notice)
            # Another user must not choose which of our files is sent as a key.
            is_ours = os.fstat(file.fileno()).st_uid == os.geteuid()
            return notice if is_ours or not notice.api_key_file else None
    return None
