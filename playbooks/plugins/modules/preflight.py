"""Checks that an installation can be seen through, and downloads all of it."""

import json
from pathlib import Path
from typing import Any

from ..module_utils import resources, transactions
from ..module_utils.entry import run_module
from ..module_utils.journal import Journal
from ..module_utils.refresh import run_owed

DOCUMENTATION = """
module: preflight
short_description: Check the machine, and download every package before any is installed
description:
  - Checks the battery, the package manager's lock and health, held packages and free space.
  - Adds the repositories, which shows that they answer. Installs gpg if a key needs checking.
  - First finishes what an interrupted run of this collection began.
author: The gemma3n-setup developers
options:
  package_sets:
    description: Each has the keys names, repository and upgrade of M(gemma3n.setup.packages).
    type: list
    elements: dict
    default: []
  opt_bytes: {description: Space that is needed in /opt besides., type: int, default: 0}
"""

EXAMPLES = """
- name: Get ready to install Vulkan's tools
  gemma3n.setup.preflight:
    package_sets:
      - names: [vulkan-tools]
"""

ARGUMENTS = {
    "package_sets": {
        "type": "list",
        "elements": "dict",
        "options": transactions.PACKAGE_SET,
        "default": [],
    },
    "opt_bytes": {"type": "int", "default": 0},
}


def joined(package_sets: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join the sets that differ only in their names, since each costs two runs of apt."""
    by_source: dict[str, dict[str, Any]] = {}
    for one in package_sets:
        source = json.dumps([one["repository"], one["upgrade"]], sort_keys=True)
        by_source.setdefault(source, one | {"names": []})["names"] += one["names"]
    return list(by_source.values())


def work(given: dict[str, Any], journal: Journal) -> None:
    manager = transactions.package_manager()
    own = {Path("/opt/gemma3n-setup"): given["opt_bytes"], journal.path: resources.MB}
    resources.require_space(own)
    if given["package_sets"] or journal.record.installing:
        resources.require_power()
        resources.require_space(resources.space_for({}, manager.cache))
        transactions.require_usable(manager, journal)
    run_owed(journal)

    package_sets = joined(given["package_sets"])
    prepared = (transactions.prepare(manager, journal, one) for one in package_sets)
    requests = [request for request in prepared if request]
    each = manager.simulate_each(requests)
    if arrivals := {name: one for arriving in each for name, one in arriving.items()}:
        transactions.require_not_held(manager, arrivals)
        on_boot = {Path("/boot"): resources.boot_space_for(arrivals)}
        resources.require_space(own | on_boot | resources.space_for(arrivals, manager.cache))
    for request, arriving in zip(requests, each, strict=True):
        if arriving and not journal.check_mode:
            manager.install(request, download_only=True)


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
