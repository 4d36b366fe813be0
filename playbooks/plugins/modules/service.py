"""Installs and starts a system service, or stops and removes it."""

from pathlib import Path
from typing import Any

from ..module_utils.entry import run_module
from ..module_utils.host import HostError, attempt, run
from ..module_utils.journal import Journal, Link
from ..module_utils.refresh import run_owed

DOCUMENTATION = """
module: service
short_description: Run a service so that undo can stop and remove it
description: The service also starts at each boot.
author: The gemma3n-setup developers
options:
  name: {description: Without its suffix., type: str, required: true}
  unit: {description: The unit file's text. An empty one removes it., type: str}
  packaged: {description: In place of O(unit), use a package's., type: bool, default: false}
  restart: {description: Even if it runs and its unit is unchanged., type: bool, default: false}
"""

EXAMPLES = """
- name: Remove the service
  gemma3n.setup.service:
    name: gemma3n-serve
    unit: ""
"""

ARGUMENTS = {
    "name": {"type": "str", "required": True},
    "unit": {"type": "str"},
    "packaged": {"type": "bool", "default": False},
    "restart": {"type": "bool", "default": False},
}
UNITS, PACKAGED_UNITS = Path("/etc/systemd/system"), Path("/usr/lib/systemd/system")
START_SECONDS = 900


def work(given: dict[str, Any], journal: Journal) -> None:
    name, is_packaged = f"{given['name']}.service", bool(given.get("packaged"))
    if is_packaged == (given["unit"] is not None):
        raise HostError("Give the service either a unit or packaged.")
    is_wanted = is_packaged or bool(given["unit"])
    # Given a pattern, systemctl does not mind a unit that is gone.
    stop = ("systemctl", "stop", f"{name}*")
    if not journal.check_mode:
        if is_wanted:
            journal.note_setting(f"the service {given['name']}", *stop)
        else:
            run(*stop)
    file = (PACKAGED_UNITS if is_packaged else UNITS) / name
    is_new = False
    if not is_packaged:
        is_new = journal.write(file, given["unit"].encode() or None, refresh=["systemd"])
    at_boot = UNITS / "multi-user.target.wants" / name
    if not (is_packaged and at_boot.exists()):  # Debian's packages make this link themselves
        journal.write(at_boot, Link(str(file)) if is_wanted else None, refresh=["systemd"])
    run_owed(journal)
    is_due = is_new or given["restart"] or attempt("systemctl", "is-active", name).returncode
    if is_wanted and is_due:
        journal.note_change(f"start {name}")
        if not journal.check_mode:
            _start(name)


def _start(name: str) -> None:
    if attempt("systemctl", "restart", name, seconds=START_SECONDS).returncode:
        said = attempt("journalctl", "--unit", name, "--lines=8", "--output=cat").stdout
        raise HostError(f"The service did not start:\n{said[-2000:]}")


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
