"""Installs a root-owned copy of the tool in /opt, and carries on from that copy.

It runs in the system Python, from the archive that elevate.py sent, so it uses the standard
library alone. Nothing of the user's environment or virtual environment comes along, but for
wheels whose hashes are in the lock.
"""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import Failure, plain_errors
from gemma3n_setup.common.itself import replace_process
from gemma3n_setup.common.versions import why_not_downgrade
from gemma3n_setup.provision.bootstrap import copies, updating
from gemma3n_setup.provision.bootstrap.lock import lock_out_others
from gemma3n_setup.provision.bootstrap.tool_archive import digest_of
from gemma3n_setup.provision.bootstrap.updating import Wishes

REQUEST, GIVEN_KERNEL = "request.json", "given-npu-kernel"
TOOL = paths.TOOL_DIGEST.parent
ANSIBLE_CONFIG = "gemma3n_setup/provision/ansible/ansible.cfg"
DISPLAY_VARIABLES = ("TERM", "COLORTERM", "COLUMNS", "NO_COLOR")


def main(archive_path: str, users_wheels: str = "") -> None:
    """Install the tool from this archive, and run the archive's request with it."""
    with plain_errors(), zipfile.ZipFile(archive_path) as archive:
        request = archive.read(REQUEST)
        display = {name: os.environ[name] for name in DISPLAY_VARIABLES if name in os.environ}
        asked = json.loads(request)
        environment = _clean_environment() | display | asked["network"]
        wishes = Wishes(asked["profile"], asked["user"], asked["force_update"])
        spare_wheels = Path(users_wheels) if users_wheels else None
        # converge compiles the libraries while the packages are being installed.
        _install(archive, environment, wishes, compile_now=False, spare_wheels=spare_wheels)

        Path(archive_path).unlink()  # exec skips the temporary file's own clean-up
        with tempfile.TemporaryFile() as given:
            os.pwrite(given.fileno(), request, 0)
            os.dup2(given.fileno(), 0)
        python = [str(paths.INSTALLED_PYTHON), "-I"]
        _begin_compiling_ansible(python, environment)
        converge = [*python, "-m", "gemma3n_setup", "internal", "converge"]
        replace_process(converge, environment)


def install_pushed(network: str, wishes: str = "{}") -> None:
    """Install the archive that a fleet's controller sent, and that this module came from."""
    with plain_errors(), zipfile.ZipFile(sys.path[0]) as archive:
        environment = _clean_environment() | json.loads(network)
        user = os.environ.get("SUDO_USER", "")
        _install(archive, environment, Wishes(user=user, **json.loads(wishes)), compile_now=True)
        print(paths.INSTALLED_PYTHON)


def _begin_compiling_ansible(python: list[str], environment: dict[str, str]) -> None:
    """Import Ansible on another core, so that its bytecode is there when the tool has loaded."""
    settings = {
        "ANSIBLE_CONFIG": str(copies.current() / "tool" / ANSIBLE_CONFIG),
        "ANSIBLE_LOCAL_TEMP": tempfile.gettempdir(),  # or it would make a folder in root's home
    }
    quiet = subprocess.DEVNULL
    importing = ["timeout", "60", *python, "-c", "import ansible.cli.playbook"]
    process.start(importing, env=environment | settings, stdout=quiet, stderr=quiet)


def _clean_environment() -> dict[str, str]:
    return {
        "PATH": process.SYSTEM_PATH,
        "HOME": pwd.getpwuid(0).pw_dir,
        "LANG": "C.UTF-8",
        "PIP_NO_CACHE_DIR": "1",
    }


def _install(
    archive: zipfile.ZipFile,
    environment: dict[str, str],
    wishes: Wishes,
    compile_now: bool,
    spare_wheels: Path | None = None,
) -> None:
    """Unpack the tool beside the current one, or find it in the package, and go over to it."""
    os.umask(0o022)
    lock_out_others()
    present, digest = copies.current_version(), digest_of(archive)
    if not wishes.is_forced and (reason := why_not_downgrade(present)):
        raise Failure(reason)
    names = [name for name in archive.namelist() if name != REQUEST]
    given = [name for name in names if name.startswith(f"{GIVEN_KERNEL}/")]
    copy = paths.PACKAGED
    if copies.digest_in(copy) != digest:
        own = [name for name in names if name not in given]
        copy = copies.unpack(archive, own, digest, environment, compile_now, spare_wheels)
    updating.take_over(copy, present, wishes, environment)
    updating.put_on_path()
    shutil.rmtree(TOOL / GIVEN_KERNEL, ignore_errors=True)
    archive.extractall(TOOL, given)
