"""Compiles the installed tool's libraries while setup gets on with its other work."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gemma3n_setup.common import paths, process
from gemma3n_setup.provision.bootstrap import copies
from gemma3n_setup.provision.bootstrap.environment import COMPILE_SECONDS

# Root stores the bytecode of whatever it imports itself.
NEVER_RUN_BY_USERS = "/site-packages/(ansible|ansible_test|pip|.*/tests)/"


@contextmanager
def compiling_libraries() -> Iterator[Callable[[], None]]:
    """Yield a function that begins to compile the libraries in /opt, and finish that at the end.

    The smoke inference and the service run as users who cannot store bytecode there. Without it
    they only start more slowly, so a failure here is no failure of setup.
    """
    copy, children = copies.current(), list[subprocess.Popen[bytes]]()

    def begin() -> None:
        if not children and copy != paths.PACKAGED:  # the package brings its bytecode
            command = [str(paths.INSTALLED_PYTHON), "-I", "-m", "compileall", "-qq"]
            command += ["-x", NEVER_RUN_BY_USERS, str(copy / "env/lib"), str(copy / "tool")]
            quiet = subprocess.DEVNULL
            children.append(process.start(command, stdout=quiet, stderr=quiet))

    try:
        yield begin
        begin()
        for child in children:
            with suppress(subprocess.TimeoutExpired):
                child.wait(COMPILE_SECONDS)
    finally:
        for child in children:
            process.stop(child)
