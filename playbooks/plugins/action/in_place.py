"""Runs the collection's modules inside Ansible's worker, when setup works on its own machine.

Ansible would pack each module and start a Python that compiles it, at half a second for each task.
meta/runtime.yml sends the modules here. For any other host they travel as usual.
"""

import json
import os
import signal
from importlib import import_module
from typing import Any

from ansible.plugins.action import normal

from ..module_utils.entry import result_of
from ..module_utils.logins import logins_in
from ..module_utils.machine_lock import HELD

MODULES = f"{__name__.rsplit('.', 2)[0]}.modules"


class ActionModule(normal.ActionModule):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        if HELD not in os.environ or self._connection.transport != "local":
            return dict(super().run(tmp, task_vars))
        module = import_module(f"{MODULES}.{self._task.action.rpartition('.')[2]}")
        # Through JSON, to shed the string subclasses that Ansible tags its values with.
        given = json.loads(json.dumps(self.validate_argument_spec(module.ARGUMENTS)[1]))
        signal.alarm(0)  # the task's deadline would kill dpkg, and each command has its own
        result = json.dumps(result_of(module.work, given, bool(self._task.check_mode)))
        for login in logins_in(given):
            result = result.replace(json.dumps(login)[1:-1], "********")
        return dict(json.loads(result))
