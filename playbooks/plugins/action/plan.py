"""Collects on the host and plans on the controller: the one path to a changed machine."""

from typing import Any

# Ansible keeps no bytecode of a collection. Loaded with this action, these are compiled once, and
# each later worker inherits them.
from ..module_utils import entry, transactions  # noqa: F401
from ..module_utils.logins import logins_in
from ..plugin_utils.controller import ControllerAction
from ..plugin_utils.variables import check_names

FLAG = {"type": "bool", "default": False}
WORDS = {"type": "list", "elements": "str", "default": []}


class ActionModule(ControllerAction):
    FUNCTION = "plan"
    ARGUMENTS = {
        "profile": {"type": "raw"},
        "npu_kernel": {"type": "dict", "default": {}},
        "report": {"type": "str", "choices": ["none", "quick", "full"], "default": "none"},
        **dict.fromkeys(("add_ons", "users", "only", "skip", "applied", "given_up"), WORDS),
        "goal": {"type": "str", "default": "gemma3n"},
        "ready_made_failure": {"type": "str", "default": ""},
        **dict.fromkeys(("retry", "will_reboot"), FLAG),
    }

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        warnings = check_names(task_vars or {})
        result = super().run(tmp, task_vars)
        if warnings:
            # Ansible shows the warnings, and the events callback passes on the notes.
            notes = [f"note: {warning}" for warning in warnings]
            if not result.get("failed"):
                result["msg"] = "\n".join([*notes, result.get("msg", "")]).strip()
            result["warnings"] = warnings
        if logins_in(result) or result.get("passwords_record"):
            # The roles need a mirror's password, but -v must not print it. This key is how
            # Ansible's own gather_facts keeps its result from being printed.
            result["_ansible_verbose_override"] = True
        return result
