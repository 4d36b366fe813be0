"""The user's half of becoming root: one sudo call, with the tool and the request on its input."""

import io
import os
import shutil
import subprocess
import zipfile

import msgspec

from gemma3n_setup.common.archive import LOADER, add_package
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.paths import SYSTEM_PYTHON
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.provision import root_copy
from gemma3n_setup.provision.request import Request


def continue_as_root(request: Request, kernel: Kernel | None) -> int:
    """Return the exit status of root's half. Nothing secret goes on a command line."""
    command = [SYSTEM_PYTHON, "-I", "-B", "-c", LOADER, root_copy.__name__]
    if os.geteuid() != 0:
        if not (sudo := shutil.which("sudo")):
            raise Failure(
                "Setup needs root, and there is no sudo here. Become root with su, and run it"
                f" again with --user {request.user}."
            )
        command = [sudo, "--", *command]
    # No deadline: sudo waits for a person, and each call that root makes has its own.
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd="/") as root:
        payload: bytes | None = _pack(request, kernel)
        while root.returncode is None:
            try:
                root.communicate(payload)
            except KeyboardInterrupt:  # root's half hears it too, and stops at a safe point
                payload = None
    return root.returncode


def _pack(request: Request, kernel: Kernel | None) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for package in root_copy.PACKAGES:
            add_package(archive, package)
        for name, data in kernel.files.items() if kernel else ():
            archive.writestr(f"{root_copy.GIVEN_KERNEL}/{name}", data)
        archive.writestr(root_copy.REQUEST, msgspec.json.encode(request))
    return content.getvalue()
