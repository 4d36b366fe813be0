"""Becomes root with one sudo call, which gets the tool and the request on its input."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from gemma3n_setup.common.archive import LOADER
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.paths import SYSTEM_PYTHON
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.provision.bootstrap import root_copy, root_undo, tool_archive
from gemma3n_setup.provision.bootstrap.environment import KEPT_WHEELS
from gemma3n_setup.provision.local.request import Request


def continue_as_root(request: Request, kernel: Kernel | None) -> int:
    """Return the exit status of root's half."""
    files = {root_copy.REQUEST: msgspec.json.encode(request.with_network())}
    for name, data in kernel.files.items() if kernel else ():
        files[f"{root_copy.GIVEN_KERNEL}/{name}"] = data
    wheels = Path(sys.prefix, KEPT_WHEELS)
    call = [root_copy.__name__, *([str(wheels)] if wheels.is_dir() else [])]
    return _as_root(call, files, f" with --user {request.user}", None)[0]


def undo_as_root(network: Mapping[str, str], purge: bool = False) -> tuple[int, bytes]:
    """Return the exit status of root's half, and what it printed."""
    files = {root_undo.NETWORK: msgspec.json.encode(network)}
    if purge:
        files[root_undo.PURGE] = b""
    return _as_root([root_undo.__name__], files, "", subprocess.PIPE)


def _as_root(
    call: list[str], files: Mapping[str, bytes], hint: str, stdout: int | None
) -> tuple[int, bytes]:
    """Run a module's `main` as root. `call` has the module's name and then any arguments.

    Its files travel on standard input, as they hold secrets.
    """
    command = [SYSTEM_PYTHON, "-I", "-B", "-c", LOADER, *call]
    if os.geteuid() != 0:
        if not (sudo := shutil.which("sudo")):
            raise Failure(
                "This needs root, and there is no sudo here. Become root with su, and run it"
                f" again{hint}."
            )
        command = [sudo, "--", *command]
    # No deadline: sudo waits for a person, and each call that root makes has its own.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, cwd="/") as root:
        payload: bytes | None = tool_archive.pack(files)
        while True:
            try:
                printed = root.communicate(payload)[0]
                return root.returncode, printed
            except KeyboardInterrupt:  # root's half hears it too, and stops at a safe point
                payload = None
