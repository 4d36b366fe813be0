"""Takes back what the host's own journal records."""

from typing import Any

from ..module_utils.entry import run_module
from ..module_utils.journal import Journal
from ..module_utils.undo import plan_undo, undo

DOCUMENTATION = """
module: undo
short_description: Take back what gemma3n-setup and this collection changed
description: Does what C(gemma3n-setup undo) does. Check mode gives the plan.
author: The gemma3n-setup developers
options:
  purge: {description: Also remove root's cache and the logs., type: bool, default: false}
"""

EXAMPLES = """
- name: Undo everything
  gemma3n.setup.undo:
"""

RETURN = """
undo:
  description: The document that C(gemma3n-setup undo --json) prints.
  returned: success
  type: dict
"""


def work(_given: dict[str, Any], journal: Journal) -> dict[str, Any]:
    purge = bool(_given.get("purge"))  # the parameter's name is released
    plan = plan_undo(journal, purge=purge)
    journal.changed = bool(plan.steps)
    is_done = journal.changed and not journal.check_mode
    return {"undo": (undo(journal, purge=purge) if is_done else plan).document(is_done)}


if __name__ == "__main__":
    run_module({"purge": {"type": "bool", "default": False}}, work)
