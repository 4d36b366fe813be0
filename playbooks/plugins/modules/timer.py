"""Starts a systemd timer, or stops it together with its service."""

from pathlib import Path
from typing import Any

from ..module_utils.entry import run_module
from ..module_utils.host import attempt, run
from ..module_utils.journal import Journal

DOCUMENTATION = """
module: timer
short_description: Run a timer so that undo can stop it
description: Its unit files are the caller's to write. Without systemd, nothing is done.
author: The gemma3n-setup developers
options:
  name: {description: Of the timer and its service without a suffix., type: str, required: true}
  running: {description: If false both are stopped., type: bool, default: true}
"""

EXAMPLES = """
- name: Start the guard's timer
  gemma3n.setup.timer:
    name: gemma3n-setup-guard
"""

ARGUMENTS = {
    "name": {"type": "str", "required": True},
    "running": {"type": "bool", "default": True},
}


def work(given: dict[str, Any], journal: Journal) -> None:
    if not Path("/run/systemd/system").is_dir():
        return
    name, is_wanted = given["name"], given["running"]
    # Given a pattern, systemctl does not mind a unit that is gone.
    stop = ("systemctl", "stop", f"{name}.*")
    is_running = attempt("systemctl", "is-active", f"{name}.timer").returncode == 0
    if is_running != is_wanted:
        journal.note_change(f"{'start' if is_wanted else 'stop'} {name}.timer")
    if journal.check_mode:
        return
    if not is_wanted:
        run(*stop)
    elif not is_running:
        journal.note_setting(f"the service {name}", *stop)
        run("systemctl", "start", f"{name}.timer")


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
