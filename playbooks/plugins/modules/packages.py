"""Installs packages with apt, dnf or pacman, and records them first."""

import os
from pathlib import Path
from typing import Any

from ..module_utils import transactions
from ..module_utils.boot_loaders import LOADERS
from ..module_utils.entry import run_module
from ..module_utils.journal import Journal
from ..module_utils.kernel_packages import brings_newer_kernel

DOCUMENTATION = """
module: packages
short_description: Install packages so that undo can remove them
description:
  - Records each package that is about to arrive in the journal, then installs. Removes nothing.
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
  boot_loader:
    description:
      - Before a newer Linux kernel arrives, keep the running one as this loader's default, which
        M(gemma3n.setup.boot_trial) later lifts. An older kernel is an error.
    type: str
    choices: [grub, systemd-boot, none]
    default: none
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
    "boot_loader": {"type": "str", "choices": [*LOADERS, "none"], "default": "none"},
}


def work(given: dict[str, Any], journal: Journal) -> dict[str, Any]:
    manager, loader = transactions.package_manager(), LOADERS.get(given.get("boot_loader", ""))

    def keep_default_kernel(arriving: list[str]) -> None:
        # Only a new kernel's trial lifts this, so without one it would stay for ever.
        if loader and brings_newer_kernel(arriving, os.uname().release):
            loader(journal).hold()

    transactions.require_usable(manager, journal)
    if given["keep"]:
        transactions.keep_installed(manager, journal, given["keep"])
    is_unfetched = journal.check_mode and given.get("file") and not Path(given["file"]).exists()
    if not is_unfetched and (request := transactions.prepare(manager, journal, given)):
        marker = given["reboot_marker"]
        arriving = transactions.install(manager, journal, request, marker, keep_default_kernel)
        return {"arriving": arriving, "simulated": True}
    if loader:  # check mode, which cannot tell what would arrive
        loader(journal).hold()
    journal.note_change(f"install: {' '.join(given['names'])}")
    return {"arriving": given["names"], "simulated": False}


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
