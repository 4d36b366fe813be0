"""Takes the tool's libraries out of an offline kit. It needs only the standard library."""

import sys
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
    """Copy a kit's wheels and pip's lock to a private folder, and return pip's own wheel there.

    pip would hash a wheel where it lies and open it again later, and the kit may be anyone's.
    """
    python = "{}.{}".format(*sys.version_info)
    folder, locks = wheels_for(wheels, python), requirements.read_text() + locked(PIP_LOCK)
    if not any(folder.glob("pip-*.whl")):
        others = [
            one.name.removeprefix("python") for one in wheels.glob("python*") if one != folder
        ]
        raise Failure(
            f"The kit is for Python {others[0]}, and {sys.executable} is Python {python}."
            if others
            else f"{folder} is missing, cannot be read, or lacks pip's wheel."
        )
    for wheel in sorted(folder.glob("*.whl")):
        sha256 = copy_and_hash(wheel, private / wheel.name, LARGEST_WHEEL)
        lock = locked(PIP_LOCK) if wheel.name.startswith("pip-") else locks
        if f"--hash=sha256:{sha256}" not in lock:
            raise Failure(f"{wheel} is not in the tool's lock: it is changed, or foreign.")
    (private / PIP_LOCK).write_text(locked(PIP_LOCK))
    return next(private.glob("pip-*.whl"))
