"""Builds a fleet command's JSON, which is a public contract, and its exit status."""

from typing import Any

from gemma3n_setup.common.errors import Exit
from gemma3n_setup.provision.fleet.order import by_name
from gemma3n_setup.provision.fleet.results import Results
from gemma3n_setup.provision.fleet.summary import drift_of, groups_of


def document_for(command: str, results: Results) -> dict[str, Any]:
    examined = by_name(results.examined)
    more: dict[str, Any] = {}
    hosts: dict[str, Any] = by_name(results.undone)
    if command == "doctor":
        hosts = {name: host.report for name, host in examined.items()}
        more = {"groups": groups_of(examined), "drift": drift_of(examined)}
    elif command == "plan":
        hosts = {name: host.plan for name, host in examined.items()}
    elif command == "setup":
        hosts = {name: results.ending(name) for name in examined}
        more = {"untouched": results.untouched}
    unreachable = by_name(results.unreachable)
    common = {"schema": 1, "hosts": hosts, "unreachable": unreachable}
    return common | more | {"interrupted": results.interrupted}


def status_for(command: str, results: Results) -> Exit:
    """Return the worst exit status among the hosts."""
    if results.interrupted:
        return Exit.INTERRUPTED
    statuses = {_status(command, results, name) for name in results.examined}
    if results.unreachable or Exit.FAILED in statuses:
        return Exit.FAILED
    return Exit.WAITING if Exit.WAITING in statuses else Exit.GOOD


def _status(command: str, results: Results, name: str) -> Exit:
    host = results.examined[name]
    if command == "plan":
        return Exit.FAILED if host.plan.refusal else Exit.GOOD
    outcome = results.ending(name).outcome if command == "setup" else "done"
    if outcome == "waiting" and not (host.report.smoke and host.report.smoke.first_failure):
        return Exit.WAITING
    return Exit.GOOD if outcome == "done" and host.report.verdict != "not-ready" else Exit.FAILED
