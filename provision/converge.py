"""Root's half of setup: applies the site playbook to this machine, and says how that went."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from gemma3n_setup.common import paths
from gemma3n_setup.provision.ansible_run import Event, run_playbook
from gemma3n_setup.provision.failures import TaskFailure, explain_failure
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.request import Request


@dataclass
class Convergence:
    log: Path
    # What was left to do when the playbook last looked.
    plan: Plan | None = None
    changed: list[str] = field(default_factory=list)
    failure: TaskFailure | None = None


def converge(request: Request, show: Callable[[Event], None]) -> Convergence:
    paths.LOGS.mkdir(parents=True, exist_ok=True)
    result = Convergence(paths.LOGS / time.strftime("setup-%Y%m%d-%H%M%S.log"))

    def listen(event: Event) -> None:
        if event.kind == "plan":
            result.plan = event.plan
        elif event.kind == "changed":
            result.changed.append(event.task)
        elif event.kind == "failed" and result.failure is None:
            result.failure = explain_failure(event.task, event.message)
        show(event)

    variables = {
        "gemma3n_users": [request.user],
        "gemma3n_profile": msgspec.to_builtins(request.profile),
        "gemma3n_npu_kernel": msgspec.to_builtins(request.kernel),
    }
    local = ["--inventory=localhost,", "--connection=local", "--extra-vars=ansible_become=false"]
    status = run_playbook([*local, "gemma3n.setup.site"], variables, result.log, listen)
    if status != 0 and result.failure is None:
        ending = result.log.read_text(errors="replace")[-600:]
        result.failure = explain_failure("Start Ansible", ending)
    return result
