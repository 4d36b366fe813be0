"""Fills a new virtual environment from a hash-locked list. It needs only the standard library."""

import errno
import hashlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Mapping
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.kit_layout import WHEELS_VARIABLE
from gemma3n_setup.profiles.pip_settings import as_for_install
from gemma3n_setup.provision.bootstrap.kit_wheels import copy_locked_wheels, copy_wheels_in
from gemma3n_setup.provision.bootstrap.unpacking import unpack_wheels

PIP_SECONDS = 3600
PIP_OPTIONS = ("--quiet", "--disable-pip-version-check", "--no-input")
PIP_INSTALL = ("-I", "-m", "pip", "install", *PIP_OPTIONS)
ONLY_LOCKED_WHEELS = ("--require-hashes", "--only-binary=:all:", "--no-deps")
# pip does one thing at a time, and mostly waits for the index or reads its pages.
MOST_PIPS = 4


def make_environment(
    folder: Path,
    requirements: Path,
    environ: Mapping[str, str],
    spare_wheels: Path | None,
    keep_wheels_in: Path | None,
) -> None:
    """Make a virtual environment in an empty folder, with pip and the locked libraries."""
    try:
        venv.create(folder, symlinks=True)
    except ValueError as error:  # a path with a colon
        raise Failure(f"Could not install the tool's Python libraries: {error}") from error
    with tempfile.TemporaryDirectory(dir=folder.parent) as place:
        lock, work, options = requirements.read_text(), Path(place), []
        if kit := environ.get(WHEELS_VARIABLE):
            pip = copy_locked_wheels(Path(kit), requirements, work)
            options = ["--isolated", "--no-index", f"--find-links={work}"]
            # Without this, even --isolated takes further links from the machine's pip.conf.
            environ = {**environ, "PIP_CONFIG_FILE": os.devnull}
        else:
            pip = _pythons_own_pip()
        unpack_wheels([pip], folder)  # ensurepip would spend three seconds on compiling it
        wheels = work / "spare"
        if not (spare_wheels and _copy_spares(lock, spare_wheels, wheels)):
            wheels = keep_wheels_in or work / "chosen"
            wheels.mkdir()
            _download(lock, [*options, f"--dest={wheels}"], environ, folder, work)
            (wheels / _label_of(lock, wheels)).touch()
        unpack_wheels(wheels.glob("*.whl"), folder)


def _label_of(lock: str, wheels: Path) -> str:
    """Name the empty file which says that pip chose just these wheels, for this lock and Python."""
    names = sorted(wheel.name for wheel in wheels.glob("*.whl"))
    choice = (lock, Path(sys.executable).resolve(), sys.version_info[:2], names)
    return f"chosen-{hashlib.sha256(ascii(choice).encode()).hexdigest()}"


def _copy_spares(lock: str, spare_wheels: Path, private: Path) -> bool:
    """Copy another environment's wheels. Tell whether they are unchanged, and all that we need."""
    private.mkdir()
    try:
        copy_wheels_in(lock, spare_wheels.glob("*.whl"), private)
        return (spare_wheels / _label_of(lock, private)).exists()
    except (Failure, OSError):
        return False


def _download(
    lock: str, options: list[str], environ: Mapping[str, str], folder: Path, work: Path
) -> None:
    """Have the environment's pip choose, fetch and check the wheels, in several processes."""
    pip = [f"{folder}/bin/python", "-I", "-m", "pip", "download", *PIP_OPTIONS]
    shares, commands = _shares_of(lock, min(MOST_PIPS, len(os.sched_getaffinity(0)))), []
    for number, share in enumerate(shares):
        (listing := work / f"{number}.txt").write_text(share)
        commands.append([*pip, *ONLY_LOCKED_WHEELS, f"-r{listing}", *options])
    if failed := process.first_to_fail(commands, PIP_SECONDS, env=as_for_install(environ)):
        reason = _explain_failure(failed, environ, folder)
        raise Failure(f"Could not install the tool's Python libraries: {reason}")


def _shares_of(lock: str, count: int) -> list[str]:
    """Deal a lock's requirements into at most `count` lists. Each list gets the lock's options."""
    lines = [line.strip() for line in lock.replace("\\\n", " ").splitlines()]
    options = [line for line in lines if line.startswith("-")]
    wanted = [line for line in lines if line and not line.startswith(("-", "#"))]
    return ["\n".join(options + wanted[first::count]) for first in range(min(count, len(wanted)))]


def _pythons_own_pip() -> Path:
    """Return the wheel that ensurepip would install, which a distribution may keep elsewhere."""
    if ensurepip := importlib.util.find_spec("ensurepip"):
        bundled = Path(ensurepip.origin or "").with_name("_bundled")
        for place in filter(None, (sysconfig.get_config_var("WHEEL_PKG_DIR"), bundled)):
            if wheels := sorted(Path(place).glob("pip-*.whl")):
                return wheels[-1]
    package = "python{}.{}-venv".format(*sys.version_info)
    raise Failure(
        "This Python cannot make virtual environments. On Debian and Ubuntu, run:"
        f" sudo apt install {package} (python3-venv), and try again."
    )


def _explain_failure(done: process.Finished, environ: Mapping[str, str], folder: Path) -> str:
    """Say why pip failed. Cut off from the index, pip ends with "no such package"."""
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
