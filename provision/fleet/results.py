"""Gathers what a playbook's events say about each host."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from gemma3n_setup.checks.diagnosis import diagnose, profile_for
from gemma3n_setup.checks.goals import GEMMA3N, goal_saved_in
from gemma3n_setup.checks.history import TaskFailure
from gemma3n_setup.checks.report import Report
from gemma3n_setup.checks.secrets import without_secrets, without_secrets_in
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.provision.ansible.failures import explain_failure
from gemma3n_setup.provision.ansible.running import Event
from gemma3n_setup.provision.fleet.order import natural
from gemma3n_setup.provision.local.outcome import Ending
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.planner.report import report_on

NOT_REACHED = "the run ended before this host's turn"


@dataclass
class HostResult:
    snapshot: Snapshot
    plan: Plan
    report: Report

    @staticmethod
    def of(snapshot: Snapshot, plan: Plan | None = None) -> "HostResult":
        """Judge a host for the goal in its snapshot. Its plan is always the profile's."""
        profile, goal = profile_for(snapshot, None), goal_saved_in(snapshot)
        diagnosis = diagnose(snapshot, profile, goal)
        if plan is None:
            plan = make_plan([diagnosis if goal is GEMMA3N else diagnose(snapshot, profile)])
        return HostResult(snapshot, plan, report_on(diagnosis))


@dataclass
class Results:
    examined: dict[str, HostResult] = field(default_factory=dict)
    undone: dict[str, dict[str, Any]] = field(default_factory=dict)
    unreachable: dict[str, str] = field(default_factory=dict)
    changed: dict[str, list[str]] = field(default_factory=dict)
    failures: dict[str, TaskFailure] = field(default_factory=dict)
    # Those with work, and of them those whose work was begun and then examined again.
    due: set[str] = field(default_factory=set)
    begun: set[str] = field(default_factory=set)
    finished: set[str] = field(default_factory=set)
    expected: list[str] = field(default_factory=list)
    interrupted: bool = False
    notes: dict[str, list[str]] = field(default_factory=dict)
    # The optional step that each host is at, if any.
    optional_steps: dict[str, str] = field(default_factory=dict)

    def add(self, event: Event) -> None:
        host = event.host
        if event.kind == "hosts":
            self.expected = event.hosts
        elif event.kind == "unreachable":
            self.unreachable.setdefault(host, _one_line(event.message))
        elif event.kind == "failed":
            self._add_failure(event)
        elif event.kind == "changed":
            self.changed.setdefault(host, []).append(event.task)
        elif event.kind == "note":
            self.notes.setdefault(host, []).append(without_secrets(event.message))
        elif event.kind == "undo":
            self.undone[host] = event.undo
        elif event.plan:
            self._add_plan(event, _shareable(event.plan))

    def _add_plan(self, event: Event, plan: Plan) -> None:
        """Take in a host's plan, and its snapshot if it has one.

        A host is examined before its turn and after it. The rounds between send a plan alone.
        """
        if event.snapshot is None:
            self.begun.add(event.host)
            self.finished.discard(event.host)
            self.optional_steps[event.host] = event.optional_step
            self.examined[event.host].plan = plan
            return
        if event.host in self.examined:
            self.finished.add(event.host)
        elif event.has_work:
            self.due.add(event.host)
        snapshot = msgspec.json.decode(event.snapshot, type=Snapshot)
        self.examined[event.host] = HostResult.of(snapshot, plan)

    def _add_failure(self, event: Event) -> None:
        if event.host not in self.examined:
            self.undone.pop(event.host, None)
            self.unreachable.setdefault(event.host, _one_line(event.message))
        elif event.host not in self.finished and not self.examined[event.host].plan.refusal:
            earlier, step = self.failures.get(event.host), self.optional_steps.pop(event.host, "")
            if earlier is None or earlier.optional_step:
                self.failures[event.host] = explain_failure(event.task, event.message, step)

    def close(self) -> None:
        heard_from = {*self.examined, *self.undone, *self.unreachable}
        self.unreachable |= {name: NOT_REACHED for name in self.expected if name not in heard_from}

    @property
    def untouched(self) -> list[str]:
        """Return the hosts that have work, and that the rollout did not get to."""
        touched = {*self.begun, *self.changed, *self.failures, *self.unreachable}
        return sorted(self.due - touched, key=natural)

    def ending(self, name: str) -> Ending:
        host = self.examined[name]
        notes = [*host.plan.notes, *self.notes.get(name, [])]
        ending = Ending(
            changed=self.changed.get(name, []),
            plan=msgspec.structs.replace(host.plan, notes=notes),
            failure=self.failures.get(name),
        )
        ending.settle()
        if ending.outcome == "done" and name in self.due - self.finished:
            ending.outcome = "waiting"
        # A report from before a change that was cut short would mislead.
        if name in self.finished or not ending.changed:
            ending.doctor = host.report
        return ending


def _shareable(plan: Plan) -> Plan:
    """Return a plan without the passwords that a mirror's address may hold."""
    return msgspec.convert(without_secrets_in(msgspec.to_builtins(plan)), Plan)


def _one_line(message: str) -> str:
    return " ".join(without_secrets(message).split())[-500:] or "it gave no reason"
