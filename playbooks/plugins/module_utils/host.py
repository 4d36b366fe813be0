"""Runs commands and writes files on a managed host, which has only the standard library."""

import os
import subprocess
from pathlib import Path

from .atomic import partial_of as partial_of
from .atomic import replace_file as replace_file
from .atomic import replace_link as replace_link
from .children import SYSTEM_PATH as SYSTEM_PATH
from .children import run_to_end

# The collection's version. It needs the same version of the Python package.
VERSION = "0.2.0"
STATE = Path("/var/lib/gemma3n-setup")
# Emptied at boot, so no clock has to be trusted.
THIS_BOOT = Path("/run/gemma3n-setup")
HEADER = "# Managed by gemma3n-setup.\n"
# The deadline for what must not be cut short: dpkg, and whatever writes to /boot.
LONG_SECONDS = 14000
Finished = subprocess.CompletedProcess[str]


class HostError(Exception):
    """Reports a failure, in words that are fit to show to the user."""


def attempt(*command: str, seconds: float = 600) -> Finished:
    """Run a command that may fail, and return how it ended. A missing program gives status 127.

    Ctrl-C waits for the command, since dpkg cut short can leave a machine unbootable.
    """
    variables = {"PATH": SYSTEM_PATH, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
    variables["NEEDRESTART_SUSPEND"] = "1"  # or Ubuntu would restart the owner's services
    try:
        status, *outputs = run_to_end(
            command, seconds, env=os.environ | variables, interruptible=False
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 127, "", f"{command[0]} is not installed")
    if status is None:
        raise HostError(f"{command[0]} timed out after {seconds:.0f} s.")
    stdout, stderr = (text.replace("\r\n", "\n").replace("\r", "\n") for text in outputs)
    return subprocess.CompletedProcess(command, status, stdout, stderr)


def run(*command: str, seconds: float = 600) -> str:
    """Run a command that must succeed, and return its output."""
    done = attempt(*command, seconds=seconds)
    if done.returncode:
        raise HostError(f"{command[0]} failed:\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}")
    return done.stdout


def make_folder(path: Path, mode: int = 0o755) -> None:
    """Make a folder with this mode, whatever the umask, and any parents that it lacks."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir()
        path.chmod(mode)


def note_reboot_needed(role: str) -> None:
    """Record, until the next boot, that this role's change needs a reboot."""
    make_folder(THIS_BOOT / "reboot-required")
    (THIS_BOOT / "reboot-required" / role).touch()
