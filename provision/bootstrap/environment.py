"""Builds a virtual environment from a hash-locked list. It needs only the standard library."""

import errno
import hashlib
import importlib.util
import json
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import UNPARSABLE, Failure
from gemma3n_setup.common.files import building, staged_folder, write_atomically
from gemma3n_setup.common.kit_layout import WHEELS_VARIABLE
from gemma3n_setup.provision.bootstrap.kit_wheels import PIP_LOCK, copy_locked_wheels

# In an environment: a hash of its requirements and its Python, and a list of its files.
STAMP, CONTENTS = "built-from", "contents.json"
SITE_PACKAGES = "lib/python3*/site-packages"
PIP_SECONDS = 3600
PIP_INSTALL = ("-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input")


def ensure_environment(
    folder: Path,
    requirements: Path,
    environ: Mapping[str, str] = os.environ,
    compile_now: bool = True,
    import_from: Path | None = None,
) -> Path:
    """Return the environment's Python, after building it if it is missing, stale or damaged.

    A new environment is built beside the old one, which the service may be running from, and
    replaces it only when it is complete. It also imports from the folder `import_from`.
    If `environ` names a kit's wheels, nothing else is used, and Python needs no pip of its own.
    """
    python, stamp = folder / "bin/python", folder / STAMP
    interpreter = f"{Path(sys.executable).resolve()} {sys.version_info[:2]}"
    wanted = hashlib.sha256(requirements.read_bytes() + os.fsencode(interpreter)).hexdigest()

    def is_current() -> bool:
        return python.exists() and stamp.exists() and stamp.read_text() == wanted

    if not is_current() or _first_missing_file(folder):
        if not environ.get(WHEELS_VARIABLE):
            _require_venv()
        with building(folder):
            # Another process may have built it while this one waited.
            lost = _first_missing_file(folder) if is_current() else None
            if lost:
                print(f"{lost} is missing from {folder}, which will be rebuilt.", file=sys.stderr)
            if lost or not is_current():
                print(f"Installing the tool's Python libraries in {folder}...", file=sys.stderr)
                with staged_folder(folder.absolute()) as new:
                    _build(new, requirements, environ, compile_now)
                    _repoint_scripts(new, folder.absolute())
                    _add_import_folder(new, import_from)
                    write_atomically(new / STAMP, wanted.encode())
                return python
    _add_import_folder(folder, import_from)
    return python


def _build(folder: Path, requirements: Path, environ: Mapping[str, str], compile_now: bool) -> None:
    locked = ("--require-hashes", "--only-binary=:all:", "--requirement", str(requirements))
    bytecode = "--compile" if compile_now else "--no-compile"
    making, python = [sys.executable, "-I", "-m", "venv", str(folder)], str(folder / "bin/python")
    if wheels := environ.get(WHEELS_VARIABLE):
        with tempfile.TemporaryDirectory(dir=folder.parent) as checked:
            pip = copy_locked_wheels(Path(wheels), requirements, Path(checked))
            offline = (
                "--isolated",
                "--no-index",
                f"--find-links={checked}",
                f"-r{checked}/{PIP_LOCK}",
            )
            installing = [python, "-I", f"{pip}/pip", *PIP_INSTALL[3:], bytecode, *locked, *offline]
            # Without this, even --isolated takes further links from the machine's pip.conf.
            alone = {**environ, "PIP_CONFIG_FILE": os.devnull}
            _run_each([[*making, "--without-pip"], installing], alone, folder)
    else:
        _run_each([making, [python, *PIP_INSTALL, bytecode, *locked]], environ, folder)
    write_atomically(folder / CONTENTS, json.dumps(_libraries_in(folder)).encode())


def _run_each(commands: list[list[str]], environ: Mapping[str, str], folder: Path) -> None:
    for command in commands:
        done = process.run(command, PIP_SECONDS, env=environ)
        if done.status != 0:
            reason = _explain_failure(done, environ, folder)
            raise Failure(f"Could not install the tool's Python libraries: {reason}")


def _repoint_scripts(built_in: Path, destination: Path) -> None:
    """Correct the environment's path in its scripts, which venv and pip wrote in full."""
    for script in built_in.glob("bin/*"):
        if script.is_symlink() or not script.is_file():
            continue
        with script.open("rb") as file:
            if file.read(1) != b"#":  # a compiled program
                continue
        script.write_bytes(script.read_bytes().replace(bytes(built_in), bytes(destination)))


def _add_import_folder(folder: Path, import_from: Path | None) -> None:
    if import_from:
        for site in folder.glob(SITE_PACKAGES):
            write_atomically(site / "gemma3n-setup.pth", f"{import_from}\n".encode())


def _libraries_in(folder: Path) -> dict[str, list[str]]:
    """List the names in each folder of the libraries, outermost first, without any bytecode."""
    contents = {}
    for site in folder.glob(SITE_PACKAGES):
        for parent, folders, files in os.walk(site):
            folders[:] = [name for name in folders if name != "__pycache__"]
            contents[os.path.relpath(parent, folder)] = sorted(folders + files)
    return contents


def _first_missing_file(folder: Path) -> str | None:
    """Name a package, or a file of one, that was installed and is gone."""
    try:
        contents: dict[str, list[str]] = json.loads((folder / CONTENTS).read_bytes())
    except (OSError, *UNPARSABLE):  # version 0.1.0 kept no list
        return None
    for parent, names in contents.items():
        try:
            present = set(os.listdir(f"{folder}/{parent}"))  # noqa: PTH208 (this runs at every start)
        except (FileNotFoundError, NotADirectoryError):
            present = set()
        if not present.issuperset(names):
            name = next(name for name in names if name not in present)
            return f"{parent}/{name}".partition("site-packages/")[2]
    return None


def _require_venv() -> None:
    if not all(importlib.util.find_spec(module) for module in ("venv", "ensurepip")):
        package = "python{}.{}-venv".format(*sys.version_info)
        raise Failure(
            "This Python cannot make virtual environments. On Debian and Ubuntu, run:"
            f" sudo apt install {package} (python3-venv), and try again."
        )


def _explain_failure(done: process.Finished, environ: Mapping[str, str], folder: Path) -> str:
    """Say why venv or pip failed. Cut off from the index, pip ends with "no such package"."""
    if "CERTIFICATE_VERIFY_FAILED" in done.stderr:
        advice = _advice_on_certificates(environ)
        return f"certificate verification failed for the package index. Check the clock. {advice}"
    for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT)):
        if cause in done.stderr:
            places = f"{folder.parents[1]} and {environ.get('TMPDIR', '/tmp')}"
            return f"{cause}. Free some space in {places}, and try again."
    if environ.get(WHEELS_VARIABLE):
        return f"{done.complaint().rstrip('.')}. The kit is not whole, or is of another version."
    is_offline = "Retrying (Retry(total=0" in done.stderr
    reason = "the package index cannot be reached" if is_offline else done.complaint()
    return f"{reason.rstrip('.')}. Check the network, the proxy and the free space, and try again."


def _advice_on_certificates(environ: Mapping[str, str]) -> str:
    if bundle := environ.get("PIP_CERT"):
        return f"PIP_CERT names {bundle}: check that it holds the proxy's CA."
    if "SUDO_USER" in environ:
        return (
            "If you had set PIP_CERT, sudo dropped it. Run this without sudo, since setup asks for"
            " root itself, or with sudo --preserve-env=PIP_CERT."
        )
    return "Behind a proxy, set PIP_CERT to its CA bundle."
