"""Root's side of the NPU kernel step: get one, check it, install it, and record the attempt."""

import os
import pwd
import re
import shutil
import tempfile
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import msgspec

from gemma3n_setup.checks.facts.installed import KernelRecord
from gemma3n_setup.checks.secrets import without_secrets
from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import staged_folder, write_atomically
from gemma3n_setup.inference.npu.kernel import FILES, Kernel, load_kernel
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.profiles.network import VARIABLES
from gemma3n_setup.provision.environment import PIP_INSTALL, PIP_SECONDS

RECORD_VERSION = 1
# An XRT that was built from source, or came in AMD's bundle, keeps its tools to itself.
TOOL_PATH = f"{process.SYSTEM_PATH}:/opt/xilinx/xrt/bin:/usr/xrt/bin"
BUILD_LOG = paths.LOGS / "npu-kernel.log"
NETWORK_NAMES = {name for names in VARIABLES.values() for name in names}


def install_given(folder: Path, architecture: str) -> bool:
    """Return whether anything changed."""
    kernel = load_kernel(folder)
    record = KernelRecord(RECORD_VERSION, architecture, kernel.sha256, built_here=False)
    if _last_attempt() == record and _is_installed():
        return False
    _install(kernel, architecture)
    _record(record)
    return True


def build_and_install(architecture: str, wheels: str, retry: bool) -> bool:
    """A failed build is recorded, not raised: setup can end without a kernel."""
    record = KernelRecord(
        RECORD_VERSION, architecture, pins().npu_compiler.identity, built_here=True
    )
    last = _last_attempt()
    is_settled = last and (last.error or _is_installed())
    if not retry and last and is_settled and msgspec.structs.replace(last, error="") == record:
        return False
    transcript: list[str] = []
    try:
        _install(build(architecture, wheels, transcript), architecture)
    except (Failure, OSError) as failure:
        record = msgspec.structs.replace(record, error=without_secrets(str(failure)).rstrip("."))
    paths.LOGS.mkdir(parents=True, exist_ok=True)
    # Anyone may read it, so that a hardware report needs no root.
    write_atomically(BUILD_LOG, without_secrets("\n".join(transcript)).encode())
    _record(record)
    return True


def build(architecture: str, wheels: str, transcript: list[str]) -> Kernel:
    with tempfile.TemporaryDirectory(prefix="gemma3n-npu-", dir="/var/tmp") as work:
        return _build(architecture, wheels, Path(work), transcript)


def _build(architecture: str, wheels: str, work: Path, transcript: list[str]) -> Kernel:
    if not shutil.which("xclbinutil", path=TOOL_PATH):  # before hundreds of megabytes are fetched
        raise Failure("xclbinutil, which is part of XRT's tools, is not installed")
    # The wheels have no published hashes, so they get no access to root or to anyone's home.
    nobody, compiler = pwd.getpwnam("nobody"), pins().npu_compiler
    os.chown(work, nobody.pw_uid, nobody.pw_gid)
    python = str(work / "env/bin/python")
    own = {"HOME": str(work), "TMPDIR": str(work), "PATH": f"{work}/env/bin:{TOOL_PATH}"}
    own["LANG"] = "C.UTF-8"
    for_pip = {n: v for n, v in os.environ.items() if n in NETWORK_NAMES or n.startswith("PIP_")}

    def step(doing: str, *command: str, variables: Mapping[str, str] = for_pip) -> None:
        done = process.run(command, PIP_SECONDS, env={**own, **variables}, user=nobody, cwd=work)
        transcript.extend([f"== {doing}", done.stdout, done.stderr])
        if done.status != 0:
            raise Failure(f"{doing} failed: {first_error(done)[:300]}")

    links = [f"--find-links={link}" for link in ([wheels] if wheels else compiler.find_links)]
    # --no-index: neither name is registered on the package index, where anyone could claim it.
    download = ("-I", "-m", "pip", "download", "--no-index", "--no-deps", "--only-binary=:all:")
    script = files("gemma3n_setup.inference.npu").joinpath("compile.py").read_text()
    # Our own Python may be in a home that nobody else can enter.
    step("making the compiler's environment", paths.SYSTEM_PYTHON, "-I", "-m", "venv", "env")
    step("downloading the compiler", python, *download, *links, *compiler.requirements)
    fetched = [str(wheel) for wheel in work.glob("*.whl")]
    step(
        "installing the compiler",
        python,
        *PIP_INSTALL,
        "--only-binary=:all:",
        "numpy",
        "ml_dtypes",
        *fetched,
    )
    # The wheels' code runs only here, and sees no proxy's password or token.
    site = next(work.glob("env/lib/python3*/site-packages"))
    folders = {"PEANO_INSTALL_DIR": str(site / "llvm-aie"), "NPU_CACHE_HOME": str(work / "cache")}
    step("compiling", python, "-c", script, architecture, str(work), variables=folders)

    os.chown(work, 0, 0)  # so that no file can be swapped for a link between looking and reading
    work.chmod(0o700)
    if any(path.is_symlink() or not (path.is_file() or path.is_dir()) for path in work.iterdir()):
        raise Failure("the compiler left a link or a special file among its output")
    return load_kernel(work)


def first_error(done: process.Finished) -> str:
    """aiecc's log always ends in "pipeline failed". The cause comes earlier."""
    found = re.search(r"(?m)^(?!\s).*(\berror: |LLVM ERROR|not found).*", done.stderr)
    return found[0] if found and done.status is not None else done.complaint()


def _install(kernel: Kernel, architecture: str) -> None:
    kernel.require_architecture(architecture)
    with staged_folder(paths.NPU_KERNEL) as staging:
        write_kernel(kernel, staging)


def write_kernel(kernel: Kernel, folder: Path) -> None:
    for name, content in kernel.files.items():
        write_atomically(folder / name, content)


def _is_installed() -> bool:
    return all((paths.NPU_KERNEL / name).exists() for name in FILES)


def _last_attempt() -> KernelRecord | None:
    stored = paths.NPU_KERNEL_RECORD
    return msgspec.json.decode(stored.read_bytes(), type=KernelRecord) if stored.exists() else None


def _record(record: KernelRecord) -> None:
    paths.STATE.mkdir(parents=True, exist_ok=True)
    write_atomically(paths.NPU_KERNEL_RECORD, msgspec.json.encode(record))
