"""Hands each action plugin's work to the Python package, on the controller.

The package is imported as this module loads, so that each of Ansible's workers inherits it ready.
Without the package this module still loads, and each task then says what to install.
"""

import json
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..module_utils.host import VERSION

NEEDS_PACKAGE = (
    f"This task needs the Python package gemma3n-setup {VERSION} on the controller, in the same"
    " environment as Ansible{found}. From its source, run pip install . there, or"
    " pipx inject ansible-core . for an Ansible that pipx installed."
)

try:
    from gemma3n_setup import __version__ as package_version

    if package_version == VERSION:
        from gemma3n_setup.provision.ansible import actions, kit_action

        PACKAGE_PROBLEM = ""
    else:
        PACKAGE_PROBLEM = NEEDS_PACKAGE.format(found=f", which has {package_version}")
except ImportError as error:
    PACKAGE_PROBLEM = NEEDS_PACKAGE.format(found=f" ({error})")


class ControllerAction(ActionBase):  # type: ignore[misc]
    """Calls the function FUNCTION of gemma3n_setup.provision.ansible's actions or kit_action."""

    FUNCTION: str
    ARGUMENTS: dict[str, Any]

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        if PACKAGE_PROBLEM:
            raise AnsibleActionFail(PACKAGE_PROBLEM)
        # Through JSON, to shed the string subclasses that Ansible tags its values with.
        given = json.loads(json.dumps(self.validate_argument_spec(self.ARGUMENTS)[1]))
        host = actions.Host(self._execute, bool(self._task.check_mode))
        module = actions if hasattr(actions, self.FUNCTION) else kit_action
        try:
            return dict(getattr(module, self.FUNCTION)(host, given))
        except actions.Failure as error:
            raise AnsibleActionFail(str(error)) from None

    def _execute(self, command: str, given: bytes) -> dict[str, Any]:
        return dict(self._low_level_execute_command(command, in_data=given))
