"""Compiles the installed tool's libraries while setup gets on with its other work."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from gemma3n_setup.common import paths, process
from gemma3n_setup.provision.bootstrap import copies

COMPILE_SECONDS = 600


@contextmanager
def compiling_libraries() -> Iterator[None]:
    """Compile the libraries in /opt in the background, and wait for that at the end.

    The smoke inference and the service run as users who cannot store bytecode there. Without it
    they only start more slowly, so a failure here is no failure of setup.
    """
    if (copy := copies.current()) == paths.PACKAGED:  # it brings its bytecode
        yield
        return
    folders = (str(copy / "env/lib"), str(copy / "tool"))
    command = [str(paths.INSTALLED_PYTHON), "-I", "-m", "compileall", "-qq", *folders]
    child = process.start(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield
        with suppress(subprocess.TimeoutExpired):
            child.wait(COMPILE_SECONDS)
    finally:
        process.stop(child)
