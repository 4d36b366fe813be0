"""Applies the playbook to this machine as root, and says how that went."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from gemma3n_setup.checks.history import History, TaskFailure
from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import UNPARSABLE, Failure
from gemma3n_setup.common.files import write_atomically
from gemma3n_setup.profiles.network import FOR_A_KIT
from gemma3n_setup.provision.ansible.failures import explain_failure
from gemma3n_setup.provision.ansible.running import Event, Launch, run_playbook
from gemma3n_setup.provision.bootstrap import lock
from gemma3n_setup.provision.local.kit_copy import take_kit
from gemma3n_setup.provision.local.request import Request
from gemma3n_setup.provision.planner.plan import Plan


@dataclass
class Convergence:
    log: Path
    # What was left to do when the playbook last looked.
    plan: Plan | None = None
    changed: list[str] = field(default_factory=list)
    failure: TaskFailure | None = None
    # What a step had to say, such as that it took its second choice.
    notes: list[str] = field(default_factory=list)
    # The ids of the steps that were begun.
    steps: list[str] = field(default_factory=list)

    @property
    def has_stopped(self) -> bool:
        return self.failure is not None and not self.failure.optional_step


def converge(request: Request, show: Callable[[Event], None]) -> Convergence:
    if request.kit:
        take_kit(request.kit)
        os.environ.update(FOR_A_KIT)
    paths.LOGS.mkdir(parents=True, exist_ok=True)
    result = Convergence(paths.LOGS / time.strftime("setup-%Y%m%d-%H%M%S.log"))

    optional_step = ""

    def listen(event: Event) -> None:
        nonlocal optional_step
        if event.kind == "plan":
            result.plan, optional_step = event.plan, event.optional_step
            result.steps += event.steps
        elif event.kind == "changed":
            result.changed.append(event.task)
        elif event.kind == "note":
            result.notes.append(event.message)
        elif event.kind in ("failed", "unreachable") and not result.has_stopped:
            result.failure = explain_failure(event.task, event.message, optional_step)
            optional_step = ""  # a second failure in this round is the playbook's own
        show(event)

    variables = {
        "gemma3n_users": [request.user],
        "gemma3n_profile": msgspec.to_builtins(request.profile),
        "gemma3n_npu_kernel": msgspec.to_builtins(request.kernel),
        "gemma3n_given_up": [request.given_up.optional_step] if request.given_up else [],
        "gemma3n_only": request.fix.steps if request.fix else [],
        "gemma3n_kit": request.kit.folder if request.kit else "",
    }
    local = ["--inventory=localhost,", "--connection=local"]
    try:
        arguments = [*local, "gemma3n.setup.local"]
        status = run_playbook(
            arguments, variables, result.log, listen, Launch(locks=[lock.DESCRIPTOR])
        )
        if status != 0 and not result.has_stopped:
            ending = result.log.read_text(errors="replace")[-600:]
            result.failure = explain_failure("Start Ansible", ending)
    finally:
        _add_to_history(result)
    return result


def _add_to_history(run: Convergence) -> None:
    """Add this run's changes and any failure to history.json.

    Anyone may read it, so that a bug report needs no root.
    """
    stored = paths.HISTORY.read_bytes() if paths.HISTORY.exists() else b"{}"
    try:
        history = msgspec.json.decode(stored, type=History)
    except UNPARSABLE as error:
        raise Failure(
            f"Cannot add this run to {paths.HISTORY}, which is damaged: {error}."
        ) from error
    history.changed = list(dict.fromkeys([*history.changed, *run.changed]))
    history.last_run = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
    if run.failure:
        history.last_failure, history.last_failure_at = run.failure, history.last_run
    with suppress(OSError):  # a full disk, which the run's own failure explains better
        paths.STATE.mkdir(parents=True, exist_ok=True)
        write_atomically(paths.HISTORY, msgspec.json.encode(history))
