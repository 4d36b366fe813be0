"""Compiles our NPU kernel with AMD's compiler, in a throw-away environment."""

import os
import platform
import pwd
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from gemma3n_setup.checks.facts.evidence import version
from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import write_atomically
from gemma3n_setup.common.kit_layout import COMPILER, kit_in_use
from gemma3n_setup.inference.npu.kernel import Kernel, load_kernel
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.profiles.network import VARIABLES
from gemma3n_setup.profiles.npu_kernels import npu_kernels
from gemma3n_setup.provision.bootstrap.locked_libraries import PIP_INSTALL, PIP_SECONDS

# An XRT that was built from source, or came in AMD's bundle, keeps its tools to itself.
TOOL_PATH = f"{process.SYSTEM_PATH}:/opt/xilinx/xrt/bin:/usr/xrt/bin"
NETWORK_NAMES = {name for names in VARIABLES.values() for name in names}
CONSTRAINTS = "constraints.txt"
SHOW_VERSION = "import ensurepip, sys, venv; print(*sys.version_info[:2], sep='.')"


def build(architecture: str, wheels: str, transcript: list[str]) -> Kernel:
    """Return the compiled kernel. `wheels` may name a folder or a page that has the compiler."""
    python = require_tools()
    with tempfile.TemporaryDirectory(prefix="gemma3n-npu-", dir=_scratch_folder()) as folder:
        work = Path(folder)
        _compile(architecture, python, wheels, work, transcript)
        return _take_output(work)


def require_tools() -> str:
    """Check what the compiler needs before it is downloaded, and return the Python to run it."""
    needs, (library, found) = npu_kernels().compiler, platform.libc_ver()
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Failure("AMD's compiler is pinned only for x86-64 Linux")
    if library != "glibc" or version(found) < version(needs.glibc):
        raise Failure(f"AMD's compiler needs glibc {needs.glibc}, and this has {found or 'none'}")
    if not shutil.which("xclbinutil", path=_tool_path()):
        raise Failure(
            "xclbinutil, which is part of XRT's tools, is not installed. It is in libxrt-utils on"
            " Debian and Ubuntu, and in xrt on Arch"
        )
    names = ["python3", *(f"python{number}" for number in needs.pythons)]
    candidates = filter(None, (shutil.which(name, path=_tool_path()) for name in names))
    # Root's own Python may be in a home that nobody else can enter.
    for python in [*candidates, *([] if _builder() else [sys.executable])]:
        answer = process.run([python, "-I", "-c", SHOW_VERSION], 60, user=_builder())
        if answer.stdout.strip() in needs.pythons:
            return python
    raise Failure(
        f"AMD's compiler has wheels only for Python {needs.pythons[-1]} to {needs.pythons[0]}."
        f" Install one with its venv module, such as python{needs.pythons[0]}"
    )


def _builder() -> pwd.struct_passwd | None:
    """Return the user whom root builds as. The wheels have no published hashes."""
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def _tool_path() -> str:
    """Return where to look for programs. Root never goes by its caller's PATH."""
    return TOOL_PATH if _builder() else f"{os.environ.get('PATH', '')}:{TOOL_PATH}".lstrip(":")


def _scratch_folder() -> Path:
    """Return a folder from which programs may run. Hardened systems forbid that in /var/tmp."""
    own = paths.INSTALLED.parent if _builder() else Path.home()
    # /tmp comes last, since it is often in memory.
    folders = (Path("/var/tmp"), own, Path(tempfile.gettempdir()))
    for folder in folders:
        if os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_NOEXEC:
            return folder
    names = ", ".join(map(str, folders))
    raise Failure(f"the compiler needs a writable folder without noexec, and {names} are not")


def _compile(
    architecture: str, base_python: str, wheels: str, work: Path, transcript: list[str]
) -> None:
    workshop = Workshop(work, work / "env", transcript, _builder())
    workshop.run("making the compiler's environment", base_python, "-I", "-m", "venv", "env")
    workshop.install_compiler(wheels)
    # The wheels' code runs only here, and sees no proxy's password or token.
    site = next(work.glob("env/lib/python3*/site-packages"))
    folders = {"PEANO_INSTALL_DIR": str(site / "llvm-aie"), "NPU_CACHE_HOME": str(work / "cache")}
    script = files("gemma3n_setup.inference.npu").joinpath("compile.py").read_text()
    arguments = ("-c", script, architecture, str(work))
    workshop.run("compiling", workshop.python, *arguments, variables=folders)


@dataclass
class Workshop:
    """Runs the commands that fill and use a Python environment for AMD's compiler."""

    # A scratch folder, which is also their home.
    work: Path
    environment: Path
    transcript: list[str]
    # Whom they run as, if not us.
    user: pwd.struct_passwd | None = None

    def __post_init__(self) -> None:
        # Written first, since root must write nothing into a folder that is another user's.
        constraints = "\n".join(npu_kernels().compiler.dependencies)
        write_atomically(self.work / CONSTRAINTS, constraints.encode())
        if self.user:
            os.chown(self.work, self.user.pw_uid, self.user.pw_gid)

    @property
    def python(self) -> str:
        return str(self.environment / "bin/python")

    def run(self, doing: str, *command: str, variables: Mapping[str, str] | None = None) -> None:
        """Run a command with these variables, or else with pip's and the network's."""
        if variables is None:
            names = (n for n in os.environ if n in NETWORK_NAMES or n.startswith("PIP_"))
            variables = {name: os.environ[name] for name in names}
        own = {"HOME": str(self.work), "TMPDIR": str(self.work), "LANG": "C.UTF-8"}
        own["PATH"] = f"{self.environment}/bin:{_tool_path()}"
        env = {**own, **variables}
        done = process.run(command, PIP_SECONDS, env=env, user=self.user, cwd=self.work)
        self.transcript.extend([f"== {doing}", done.stdout, done.stderr])
        if done.status != 0:
            raise Failure(f"{doing} failed: {first_error(done)[:300]}")

    def install_compiler(self, wheels: str) -> None:
        """Install the pinned wheels. `wheels` may name a folder or a page that has them."""
        compiler, kit = pins().npu_compiler, kit_in_use()
        wheels = str(kit / COMPILER) if kit else wheels
        links = [f"--find-links={link}" for link in ([wheels] if wheels else compiler.find_links)]
        # --no-index: neither name is registered on the package index, where anyone could claim it.
        download = ("-I", "-m", "pip", "download", "--no-index", "--no-deps", "--only-binary=:all:")
        self.run("downloading the compiler", self.python, *download, *links, *compiler.requirements)
        install = (*PIP_INSTALL, "--only-binary=:all:", f"--constraint={self.work / CONSTRAINTS}")
        offline = ["--no-index", f"--find-links={wheels}"] if kit else []
        fetched = [str(wheel) for wheel in self.work.glob("*.whl")]
        wanted = ("numpy", "ml_dtypes", *fetched)
        self.run("installing the compiler", self.python, *install, *offline, *wanted)


def _take_output(work: Path) -> Kernel:
    # Taken back first, so that no file can be swapped for a link between looking and reading.
    os.chown(work, os.geteuid(), os.getegid())
    work.chmod(0o700)
    if any(path.is_symlink() or not (path.is_file() or path.is_dir()) for path in work.iterdir()):
        raise Failure("the compiler left a link or a special file among its output")
    return load_kernel(work)


def first_error(done: process.Finished) -> str:
    """Return the cause of a failure. aiecc's log always ends in "pipeline failed", after it."""
    found = re.search(r"(?m)^(?!\s).*(\berror: |LLVM ERROR|not found).*", done.stderr)
    return found[0] if found and done.status is not None else done.complaint()
