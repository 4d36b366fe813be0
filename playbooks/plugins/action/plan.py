"""Collects on the host and plans on the controller: the one path to a changed machine."""

import base64
import json
import shlex
from typing import Any

import msgspec
from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from gemma3n_setup.checks.collect.bundle import collector_bundle
from gemma3n_setup.checks.diagnosis import diagnose, profile_for
from gemma3n_setup.checks.snapshot import Snapshot, snapshot_of
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.paths import SYSTEM_PYTHON
from gemma3n_setup.common.text import last_line
from gemma3n_setup.profiles.loader import profile_from
from gemma3n_setup.provision.planner.plan import KernelRequest
from gemma3n_setup.provision.planner.rounds import next_round

ARGUMENTS = {
    "profile": {"type": "raw"},
    "users": {"type": "list", "elements": "str", "default": []},
    "npu_kernel": {"type": "dict", "default": {}},
    "only": {"type": "list", "elements": "str", "default": []},
    "applied": {"type": "list", "elements": "str", "default": []},
}
# Text, since a connection may pass its input through a terminal.
ON_THE_HOST = """\
import base64, sys, tempfile
if sys.version_info < (3, 11):
    sys.exit("the host's Python is older than 3.11")
with tempfile.NamedTemporaryFile(prefix="gemma3n-setup-") as archive:
    archive.write(base64.b64decode({bundle!r}))
    archive.flush()
    sys.path.insert(0, archive.name)
    from gemma3n_setup.checks.collect.machine import main
    main(*{users!r})
"""


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        # Through JSON, to shed the string subclasses that Ansible tags its values with.
        given = json.loads(json.dumps(self.validate_argument_spec(ARGUMENTS)[1]))
        try:
            snapshots = self._collect(given["users"])
            if isinstance(given["profile"], dict):
                profile = profile_from(given["profile"], "gemma3n_profile")
            else:
                profile = profile_for(snapshots[0], given["profile"])
            diagnoses = [diagnose(snapshot, profile) for snapshot in snapshots]
            request = msgspec.convert(given["npu_kernel"], KernelRequest)
            this_round = next_round(diagnoses, request, given["applied"], given["only"])
        except (Failure, msgspec.ValidationError) as error:
            raise AnsibleActionFail(str(error)) from None
        result: dict[str, Any] = msgspec.to_builtins(this_round)
        problem = result.pop("problem")
        return result | ({"failed": True, "msg": problem} if problem else {"changed": False})

    def _collect(self, users: list[str]) -> list[Snapshot]:
        script = ON_THE_HOST.format(bundle=base64.b64encode(collector_bundle()), users=users)
        command = shlex.join([SYSTEM_PYTHON, "-I", "-B", "-"])
        done = self._low_level_execute_command(command, in_data=script.encode())
        if done["rc"] != 0:
            raise Failure(f"Cannot examine the host: {last_line(done['stderr'] or done['stdout'])}")
        return [snapshot_of(evidence) for evidence in json.loads(last_line(done["stdout"]))]
