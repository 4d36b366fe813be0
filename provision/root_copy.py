"""Root's first act: install a root-owned copy of the tool, and carry on from that.

It runs in the system Python, from the archive that elevate.py sent, so it uses the standard
library alone. Nothing of the user's environment or virtual environment comes along.
"""

import json
import os
import pwd
import tempfile
import zipfile
from pathlib import Path

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import plain_errors
from gemma3n_setup.common.files import staged_folder, write_atomically
from gemma3n_setup.provision.environment import ensure_environment
from gemma3n_setup.provision.lock import lock_out_others

PACKAGES = ("gemma3n_setup", "ansible_collections.gemma3n.setup")
REQUEST, GIVEN_KERNEL = "request.json", "given-npu-kernel"
TOOL = paths.INSTALLED / "tool"
DISPLAY_VARIABLES = ("TERM", "COLORTERM", "COLUMNS", "NO_COLOR")


def main(archive_path: str) -> None:
    with plain_errors(), zipfile.ZipFile(archive_path) as archive:
        os.umask(0o022)
        lock_out_others()
        request = archive.read(REQUEST)
        environment = {
            "PATH": process.SYSTEM_PATH,
            "HOME": pwd.getpwuid(0).pw_dir,
            "LANG": "C.UTF-8",
            "PIP_NO_CACHE_DIR": "1",
            **{name: os.environ[name] for name in DISPLAY_VARIABLES if name in os.environ},
            **json.loads(request)["network"],
        }
        with staged_folder(TOOL) as staging:
            archive.extractall(staging, [name for name in archive.namelist() if name != REQUEST])
        requirements = TOOL / "gemma3n_setup/provision/requirements.txt"
        python = ensure_environment(paths.INSTALLED_PYTHON.parents[1], requirements, environment)
        for site in python.parents[1].glob("lib/python3*/site-packages"):
            write_atomically(site / "gemma3n-setup.pth", f"{TOOL}\n".encode())

        Path(archive_path).unlink()  # exec skips the temporary file's own clean-up
        with tempfile.TemporaryFile() as given:
            os.pwrite(given.fileno(), request, 0)
            os.dup2(given.fileno(), 0)
        os.execve(
            python, [str(python), "-I", "-m", "gemma3n_setup", "internal", "converge"], environment
        )
