"""A private virtual environment with the locked dependencies. Standard library only."""

import hashlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import building, write_atomically

PIP_SECONDS = 3600
PIP_INSTALL = ("-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input")


def ensure_environment(
    folder: Path,
    requirements: Path,
    environ: Mapping[str, str] = os.environ,
    compile_now: bool = True,
) -> Path:
    """Return the environment's Python, after building it if it is missing or stale."""
    python, stamp = folder / "bin/python", folder / "built-from"
    interpreter = f"{Path(sys.executable).resolve()} {sys.version_info[:2]}"
    wanted = hashlib.sha256(requirements.read_bytes() + os.fsencode(interpreter)).hexdigest()

    def is_current() -> bool:
        return python.exists() and stamp.exists() and stamp.read_text() == wanted

    if is_current():
        return python
    _require_venv()
    with building(folder):
        if not is_current():
            print(f"Installing the tool's Python libraries in {folder}...", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            locked = ("--require-hashes", "--only-binary=:all:", "--requirement", str(requirements))
            _must([sys.executable, "-I", "-m", "venv", str(folder)], environ)
            bytecode = "--compile" if compile_now else "--no-compile"
            _must([str(python), *PIP_INSTALL, bytecode, *locked], environ)
            write_atomically(stamp, wanted.encode())  # last, so that a broken build stays stale
    return python


def _require_venv() -> None:
    if not all(importlib.util.find_spec(module) for module in ("venv", "ensurepip")):
        package = "python{}.{}-venv".format(*sys.version_info)
        raise Failure(
            "This Python cannot make virtual environments. On Debian and Ubuntu, run:"
            f" sudo apt install {package} (python3-venv), and try again."
        )


def _must(command: list[str], environ: Mapping[str, str]) -> None:
    done = process.run(command, PIP_SECONDS, env=environ)
    if done.status != 0:
        raise Failure(f"Could not install the tool's Python libraries: {_why(done)}")


def _why(done: process.Finished) -> str:
    """When pip cannot talk to the index, its last word is that no such package exists."""
    if "CERTIFICATE_VERIFY_FAILED" in done.stderr:
        return (
            "certificate verification failed for the package index."
            " Check the clock. Behind a proxy, set PIP_CERT to its CA bundle."
        )
    is_offline = "Retrying (Retry(total=0" in done.stderr
    reason = "the package index cannot be reached" if is_offline else done.complaint()
    return f"{reason.rstrip('.')}. Check the network, the proxy and the free space, and try again."
