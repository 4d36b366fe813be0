"""Takes the locked wheels from a kit or from a user. It needs only the standard library."""

import sys
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.hashing import copy_and_hash
from gemma3n_setup.common.kit_layout import wheels_for

PIP_LOCK = "pip-requirements.txt"
LARGEST_WHEEL = 256 << 20


def locked(name: str) -> str:
    """Return the text of a lock that is beside this module, even inside a ZIP file."""
    return files("gemma3n_setup.provision.bootstrap").joinpath(name).read_text()


def copy_locked_wheels(wheels: Path, requirements: Path, private: Path) -> Path:
    """Copy a kit's wheels to a private folder, and return pip's own wheel there."""
    python = "{}.{}".format(*sys.version_info)
    folder = wheels_for(wheels, python)
    if not any(folder.glob("pip-*.whl")):
        others = [
            one.name.removeprefix("python") for one in wheels.glob("python*") if one != folder
        ]
        raise Failure(
            f"The kit is for Python {others[0]}, and {sys.executable} is Python {python}."
            if others
            else f"{folder} is missing, cannot be read, or lacks pip's wheel."
        )
    copy_wheels_in(locked(PIP_LOCK), folder.glob("pip-*.whl"), private)
    libraries = (wheel for wheel in folder.glob("*.whl") if not wheel.name.startswith("pip-"))
    copy_wheels_in(requirements.read_text(), libraries, private)
    return next(private.glob("pip-*.whl"))


def copy_wheels_in(lock: str, wheels: Iterable[Path], private: Path) -> None:
    """Copy wheels to a private folder, and fail at one whose hash is not in the lock.

    pip would hash a wheel where it lies and open it again later, and that place may be anyone's.
    """
    for wheel in sorted(wheels):
        sha256 = copy_and_hash(wheel, private / wheel.name, LARGEST_WHEEL)
        if f"--hash=sha256:{sha256}" not in lock:
            raise Failure(f"{wheel} is not in the tool's lock: it is changed, or foreign.")
