"""Installs packages with apt, dnf or pacman, and records them first."""

from pathlib import Path
from typing import Any

from ..module_utils import transactions
from ..module_utils.entry import run_module
from ..module_utils.journal import Journal

DOCUMENTATION = """
module: packages
short_description: Install packages so that undo can remove them
description:
  - Simulates the transaction, records each package in the journal, then installs. Removes nothing.
  - Finishes a transaction of its own that was cut short. Under apt, it also installs again a named
    package whose programs, libraries or firmware have been deleted.
author: The gemma3n-setup developers
options:
  names: {description: The packages., type: list, elements: str, required: true}
  repository:
    description: A repository to take them from, as M(gemma3n.setup.apt_source) describes one.
    type: dict
    default: {}
  upgrade: {description: Also upgrade the named packages., type: bool, default: false}
  file: {description: A .deb on the host that the one name comes from., type: path}
  keep: {description: Packages that autoremove must leave alone., type: list, elements: str}
  reboot_marker: {description: Note under this name that a change needs a reboot., type: str}
"""

EXAMPLES = """
- name: Install Vulkan's tools
  gemma3n.setup.packages:
    names: [vulkan-tools]
"""

RETURN = """
arriving:
  description: The packages that are installed or upgraded, or in check mode would be.
  returned: success
  type: list
simulated:
  description: False where check mode lacks the package lists, so RV(arriving) is O(names).
  returned: success
  type: bool
"""

ARGUMENTS = transactions.PACKAGE_SET | {
    "file": {"type": "path"},
    "keep": {"type": "list", "elements": "str", "default": []},
    "reboot_marker": {"type": "str", "default": ""},
}


def work(given: dict[str, Any], journal: Journal) -> dict[str, Any]:
    manager = transactions.package_manager()
    transactions.require_usable(manager, journal)
    if given["keep"]:
        transactions.keep_installed(manager, journal, given["keep"])
    is_unfetched = journal.check_mode and given.get("file") and not Path(given["file"]).exists()
    if not is_unfetched and (request := transactions.prepare(manager, journal, given)):
        arriving = transactions.install(manager, journal, request, given["reboot_marker"])
        return {"arriving": arriving, "simulated": True}
    journal.note_change(f"install: {' '.join(given['names'])}")
    return {"arriving": given["names"], "simulated": False}


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
