"""Runs a clone's command line in a private environment. The launcher script calls it."""

import os
import pwd
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from gemma3n_setup.common import kit_layout, paths
from gemma3n_setup.common.errors import plain_errors
from gemma3n_setup.common.itself import PACKAGES, own_command, replace_process
from gemma3n_setup.provision.bootstrap.environment import ensure_environment


def main(called: str, *arguments: str) -> None:
    """Build the environment if need be, and replace this process by the tool."""
    with plain_errors():
        if os.geteuid() == 0:
            _forget_the_callers_home()
            os.umask(0o022)  # the user runs the smoke inference from this environment
        folder = paths.cache() / "env-python{}.{}".format(*sys.version_info)
        requirements = Path(__file__).with_name("requirements.txt")
        environ = {**os.environ, **_wheels_of_a_kit(arguments)}
        # With the wheels at hand, root need not download them again for its own environment.
        python = ensure_environment(
            folder, requirements, environ, compile_now=False, keeps_wheels=True
        )
        sys.pycache_prefix = str(folder / "bytecode")
        replace_process([*own_command(python, called), *arguments], os.environ)


def _wheels_of_a_kit(arguments: Sequence[str]) -> dict[str, str]:
    """Return the variable that takes the libraries from a kit, if this run names one or is in one.

    A fleet's controller may have another Python than its hosts, and then uses the package index.
    """
    words = [part for word in arguments for part in word.split("=", 1)]
    named = [Path(value) for flag, value in pairwise(words) if flag == "--kit"]
    kit = next(
        (one for one in (*named, PACKAGES.parent) if (one / kit_layout.MANIFEST).exists()), None
    )
    if kit is None:
        return {}
    wheels = kit.absolute() / kit_layout.WHEELS
    fits = kit_layout.wheels_for(wheels, "{}.{}".format(*sys.version_info)).is_dir()
    return {kit_layout.WHEELS_VARIABLE: str(wheels)} if fits or words[:1] == ["setup"] else {}


def _forget_the_callers_home() -> None:
    """Use root's own home, where `sudo -E` or `su -p` has kept the caller's.

    Root must not read the settings there, or write to the caches.
    """
    if Path.home().exists() and Path.home().stat().st_uid != 0:
        os.environ["HOME"] = pwd.getpwuid(0).pw_dir
        for name in [name for name in os.environ if name.startswith("XDG_")]:
            del os.environ[name]
