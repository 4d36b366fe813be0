"""Replaces root's copy of the tool only by one that is no older, and has been proven here."""

import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.versions import FORCING
from gemma3n_setup.module_utils.host import HEADER
from gemma3n_setup.module_utils.journal import Journal, content_of
from gemma3n_setup.provision.bootstrap import copies
from gemma3n_setup.provision.host_errors import as_failures

SERVICE = paths.SERVICE_UNIT.name
TRIAL_SECONDS, RESTART_SECONDS = 2 * 3600, 900
COMMAND, PACKAGES_COMMAND = Path("/usr/local/bin/gemma3n-setup"), Path("/usr/bin/gemma3n-setup")
STARTER = f'#!/bin/sh\n{HEADER}exec {paths.INSTALLED_PYTHON} -I -B -m gemma3n_setup "$@"\n'.encode()


@dataclass(frozen=True)
class Wishes:
    """Holds what an update needs of the run that brings it."""

    # As JSON has it, since the system's Python lacks our libraries. None is the stored one.
    profile: object = None
    user: str = ""
    # Go on even with an older copy, or an unproven one.
    is_forced: bool = False


def take_over(copy: Path, present: str, wishes: Wishes, environ: Mapping[str, str]) -> None:
    """Make a copy the current one. If it replaces one that works, it must prove itself first."""
    is_update = copies.digest_in(paths.INSTALLED) not in ("", copies.digest_in(copy))
    if not is_update:
        copies.switch_to(copy)
        return
    try:
        if present and not wishes.is_forced:
            _require_trial(copy, wishes, environ)
        paths.UPDATE_UNFINISHED.touch()
        switch_back = copies.switch_to(copy)
        if (complaint := restart_service()) and present and not wishes.is_forced:
            switch_back()
            restart_service(even_if_stopped=True)
            paths.UPDATE_UNFINISHED.unlink()
            raise Failure(f"the service does not start with it: {complaint}")
    except Failure as failure:
        if copy not in (paths.PACKAGED, copies.current()):
            shutil.rmtree(copy)
        raise Failure(
            f"The update is not used, since {str(failure).rstrip('.')}. This machine keeps"
            f" gemma3n-setup {present}. To update all the same, give {FORCING}."
        ) from failure


def _require_trial(copy: Path, wishes: Wishes, environ: Mapping[str, str]) -> None:
    print("Proving the update before it is used...", file=sys.stderr, flush=True)
    command = [copies.python_of(copy), "-I", "-m", "gemma3n_setup", "internal", "try-update"]
    given = json.dumps({"profile": wishes.profile, "user": wishes.user}).encode()
    done = process.run(
        list(map(str, command)), TRIAL_SECONDS, env=environ, stdin=given, is_tethered=True
    )
    if done.status != 0:
        raise Failure(done.complaint().removeprefix("error: "))


def restart_service(even_if_stopped: bool = False) -> str:
    """Restart the service if it is running. Return its last words if that fails, or else ""."""
    if not paths.SERVICE_UNIT.exists():
        return ""
    asking = ["systemctl", "is-active", "--quiet", SERVICE]
    if not even_if_stopped and process.run(asking, 60).status != 0:
        return ""
    if process.run(["systemctl", "restart", SERVICE], RESTART_SECONDS).status == 0:
        return ""
    log = ["journalctl", f"_SYSTEMD_UNIT={SERVICE}", "--lines=1", "--output=cat"]
    return process.run(log, 60).complaint()[:300]


def put_on_path() -> None:
    """Give all users the command, unless the package has, or someone else's file has its name."""
    if content_of(COMMAND) in (None, STARTER):
        with as_failures():
            Journal().write(COMMAND, None if PACKAGES_COMMAND.exists() else STARTER, mode=0o755)
