"""Makes the calling user's IRON folder: an environment with AMD's compiler, and our example."""

import shutil
from pathlib import Path

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import require_room, write_atomically
from gemma3n_setup.inference.proofs.iron import example_text
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.profiles.npu_kernels import npu_kernels
from gemma3n_setup.provision.installers.npu_compiler import SHOW_VERSION, Workshop

# The wheels, and what they unpack to.
ROOM_FOR_EACH_BYTE = 5


def is_installed() -> bool:
    mark = Path.home() / paths.IRON_MARK_IN_HOME
    return mark.is_file() and mark.read_text().strip() == pins().npu_compiler.identity


def install(wheels: str) -> None:
    """Build the environment in its place, since one cannot be moved. The mark is finished last."""
    mark = Path.home() / paths.IRON_MARK_IN_HOME
    environment, example = mark.parent, mark.parents[1] / "example.py"
    if environment.exists() and any(environment.iterdir()) and not mark.exists():
        raise Failure(f"{environment} exists, and setup did not make it. Move it away first.")
    _require_fitting_python()
    require_room(environment, ROOM_FOR_EACH_BYTE * npu_kernels().compiler.download_bytes, "IRON")
    environment.mkdir(parents=True, exist_ok=True)
    write_atomically(mark, b"unfinished\n")
    scratch = environment / "downloads"  # not /tmp, which is often in memory
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    workshop = Workshop(scratch, environment, [])
    # pyxrt is one of the system's packages, and is built for the system's Python alone.
    making = (paths.SYSTEM_PYTHON, "-I", "-m", "venv", "--system-site-packages")
    workshop.run("making the environment", *making, str(environment))
    workshop.install_compiler(wheels)
    shutil.rmtree(scratch)
    if not example.exists():  # once there, it is the user's to change
        write_atomically(example, example_text().encode())
    write_atomically(mark, f"{pins().npu_compiler.identity}\n".encode())


def _require_fitting_python() -> None:
    pythons = npu_kernels().compiler.pythons
    answer = process.run([paths.SYSTEM_PYTHON, "-I", "-c", SHOW_VERSION], 60)
    if answer.stdout.strip() not in pythons:
        raise Failure(
            f"AMD's compiler needs Python {pythons[-1]} to {pythons[0]} with its venv module, and"
            f" pyxrt needs {paths.SYSTEM_PYTHON}, which says: {answer.complaint()}"
        )
