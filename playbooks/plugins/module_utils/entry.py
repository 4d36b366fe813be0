"""Runs a module of the collection: takes the lock, opens the journal and reports the result."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from .discreet_module import DiscreetModule
from .host import THIS_BOOT, HostError
from .journal import Journal
from .machine_lock import HELD, take_lock
from .os_errors import describe

Work = Callable[[dict[str, Any], Journal], dict[str, Any] | None]


def run_module(arguments: Mapping[str, Any], work: Work) -> None:
    """Call `work` with the task's arguments and the journal, and exit with its result."""
    module = DiscreetModule(argument_spec=arguments, supports_check_mode=True)
    result = result_of(work, module.params, module.check_mode, module._diff)
    (module.fail_json if result.pop("failed", False) else module.exit_json)(**result)


def result_of(
    work: Work, given: dict[str, Any], check_mode: bool, with_diff: bool = False
) -> dict[str, Any]:
    """Do a module's work, and return the task's result, which may be a failure."""
    try:
        # A local run of gemma3n-setup holds the lock already, and has its own network settings.
        if not (check_mode or HELD in os.environ):
            take_lock()
            _take_network_settings()
        journal = Journal(check_mode=check_mode)
        result = work(given, journal) or {}
    except HostError as error:
        return {"failed": True, "msg": str(error)}
    except OSError as error:
        return {"failed": True, "msg": describe(error)}
    if with_diff:
        result["diff"] = journal.differences
    return {"changed": journal.changed, **result}


def _take_network_settings() -> None:
    handed_over = THIS_BOOT / "network.json"
    if handed_over.exists():
        os.environ.update(json.loads(handed_over.read_bytes()))
