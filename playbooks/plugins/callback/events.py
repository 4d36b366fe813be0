"""Tells gemma3n-setup what a playbook is doing, as JSON lines on an inherited pipe."""

import json
import os
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: events
type: notification
short_description: Reports progress to gemma3n-setup
description:
  - Writes one JSON line for each event to the descriptor in GEMMA3N_EVENTS_FD.
  - Ends the run before the next task once the file GEMMA3N_STOP_FILE exists.
"""

SILENT_ACTIONS = ("include_role", "include_tasks", "validate_argument_spec")


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "gemma3n.setup.events"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self._pipe = int(os.environ["GEMMA3N_EVENTS_FD"])
        self._stop = Path(os.environ["GEMMA3N_STOP_FILE"])
        # A daemon that some package starts must not hold the pipe open.
        os.set_inheritable(self._pipe, False)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        if not (self._stop.exists() or task.action.endswith(SILENT_ACTIONS)):
            self._send(kind="task", task=task.name)
        if self._stop.exists():
            raise SystemExit("Stopped between two tasks, as asked.")

    def v2_runner_on_ok(self, result: Any) -> None:
        self._send_plan(result)
        if result.is_changed():
            self._send(kind="changed", task=result.task.name)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._send_plan(result)
        parts = [result.result, *result.result.get("results", [])]
        said = (str(part.get(key) or "") for part in parts for key in ("stdout", "msg", "stderr"))
        self._send(kind="failed", task=result.task.name, message="\n".join(filter(None, said)))

    v2_runner_on_unreachable = v2_runner_on_failed

    def _send_plan(self, result: Any) -> None:
        if "plan" in result.result:
            self._send(kind="plan", plan=result.result["plan"])

    def _send(self, **event: Any) -> None:
        try:
            os.write(self._pipe, json.dumps(event).encode() + b"\n")
        except BrokenPipeError:  # setup was killed
            self._stop.touch()
