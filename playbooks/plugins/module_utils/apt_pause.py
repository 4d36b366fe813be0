"""Pauses apt just before it runs dpkg, so that a transaction is approved as it really is.

Source: apt.conf(5) on DPkg::Pre-Install-Pkgs, and `RunScriptsWithPkgs` in apt's dpkgpm.cc.
"""

import fcntl
import shlex
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from .apt_files import apt_name
from .children import POLL_SECONDS

# apt finds a hook's options by its first word, so this must begin no hook of the owner's.
FIRST_WORD = "gemma3n_setup_approves()"
# apt's settings come first, up to an empty line, and may hold a proxy's password. The lock is
# also released by our death, and without the approval apt then stops.
HOOK = (
    "{first_word} {{ cd {folder} && sed '1,/^$/d' >partial && mv partial actions"
    " && flock lock rm approval 2>/dev/null; }}; {name}"
)


@contextmanager
def pausing_for(approve: Callable[[list[str]], None]) -> Iterator[list[str]]:
    """Yield the options for one `apt-get install`, which the block runs.

    If apt has packages to unpack, `approve` first gets their names, in another thread. If it
    raises an error, apt stops with nothing installed, and the block raises that error.
    """
    with tempfile.TemporaryDirectory(prefix="gemma3n-apt-") as place:
        folder, has_ended = Path(place), threading.Event()
        lock = (folder / "lock").open("w")
        fcntl.flock(lock, fcntl.LOCK_EX)

        def answer() -> None:
            with lock:
                while not (folder / "actions").exists():
                    if has_ended.wait(POLL_SECONDS):
                        return
                approve(_unpacked_in((folder / "actions").read_text(errors="replace")))
                (folder / "approval").touch()

        hook = HOOK.format(first_word=FIRST_WORD, name=FIRST_WORD[:-2], folder=shlex.quote(place))
        with ThreadPoolExecutor(1) as helper:
            answered = helper.submit(answer)
            try:
                yield [
                    f"-oDPkg::Pre-Install-Pkgs::={hook}",
                    f"-oDPkg::Tools::Options::{FIRST_WORD}::Version=3",
                ]
            finally:
                has_ended.set()
                answered.result()


def _unpacked_in(actions: str) -> list[str]:
    """Return the packages whose action is a file to unpack, named as apt names them."""
    names = []
    for line in actions.splitlines():
        name, *_, architecture, _multi_arch, action = line.split(" ", 8)
        if action.startswith("/"):
            names.append(apt_name(f"{name}:{architecture}"))
    return names
