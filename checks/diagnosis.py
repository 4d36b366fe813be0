"""Runs the rules over a snapshot, and reduces their outcomes to root causes and a verdict."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec
from msgspec.structs import replace

from gemma3n_setup.checks.facts import installed
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.goals import GEMMA3N, Goal
from gemma3n_setup.checks.rules.graph import CHECKS, Check
from gemma3n_setup.checks.rules.known_bad import with_known_bad_version
from gemma3n_setup.checks.rules.obstacles import with_obstacle
from gemma3n_setup.checks.rules.outcome import Outcome, Subject
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.profiles.loader import load_profile
from gemma3n_setup.profiles.profile import Profile


class Finding(msgspec.Struct, frozen=True):
    check: Check
    # The rule's own answer. The planner reads it even where the report shows the check as blocked.
    outcome: Outcome
    blocked_by: str | None
    # A check that does not matter to the goal is left out of the report and of the verdict.
    is_shown: bool = True

    @property
    def status(self) -> str:
        return "blocked" if self.blocked_by else self.outcome.status


class Diagnosis(msgspec.Struct, frozen=True):
    subject: Subject
    findings: dict[str, Finding]
    goal: Goal = GEMMA3N

    def by_cause(self, status: str) -> dict[str, Finding]:
        """Return each cause that has this status, with the first check that showed it."""
        causes: dict[str, Finding] = {}
        for finding in self.findings.values():
            if finding.is_shown and finding.status == status and finding.outcome.cause:
                causes.setdefault(finding.outcome.cause, finding)
        return causes

    @property
    def verdict(self) -> Literal["ready", "configured", "not-ready"]:
        if self.by_cause("fail"):
            return "not-ready"
        return "ready" if self._is_proven() and not self._is_application_unseen() else "configured"

    def _is_proven(self) -> bool:
        own = self.subject.snapshot.proofs.get(self.goal.id)
        if own and own.is_proven:
            return True
        if self.goal.must_answer and not (own and own.status == "pass"):
            return False
        return self.findings[self.goal.proof].status == "pass"

    def _is_application_unseen(self) -> bool:
        if not self.goal.is_application:
            return False
        outcome = self.findings[self.goal.id].outcome
        return outcome.status == "unknown" or outcome.cause == "application-missing"


@contextmanager
def parsing_evidence() -> Iterator[None]:
    """Turn a failure to parse into Unknown, since a snapshot may come from anywhere."""
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, RecursionError) as error:
        raise Unknown(f"the evidence does not parse ({type(error).__name__}: {error})") from error


def profile_for(snapshot: Snapshot, name: str | None) -> Profile:
    """Return the named profile, else the snapshot's, else setup's last, else the default."""
    if name:
        return load_profile(name)
    if snapshot.profile:
        return snapshot.profile
    try:
        with parsing_evidence():
            return installed.applied_profile(snapshot.evidence) or load_profile("default")
    except Unknown as error:
        raise BadInput(
            f"Cannot read setup's last profile: {error}. Name one with --profile."
        ) from error


def diagnose(snapshot: Snapshot, profile: Profile, goal: Goal = GEMMA3N) -> Diagnosis:
    """Judge a snapshot for a goal. Every rule answers even so, since the planner reads all."""
    subject = Subject(snapshot, profile, goal.devices)
    essential = {*goal.needs, *goal.wants, *goal.also_needs(snapshot.evidence)}
    findings: dict[str, Finding] = {}
    # For each check, the checks beneath it that have failed. One that has failed stands for itself.
    stoppers: dict[str, list[str]] = {}
    for check in CHECKS:
        outcome = _judge(check, subject, check.id in goal.wants)
        is_shown = check.id in essential or check.id in goal.helps
        beneath = [stopper for name in check.needs for stopper in stoppers[name]]
        if check.id in essential:  # what merely helps cannot stop what is needed
            beneath = [name for name in beneath if name in essential]
        explaining = [name for name in check.explained_by if _accounts_for(findings[name], outcome)]
        beneath = beneath or explaining
        has_failed = is_shown and outcome.status == "fail"
        stoppers[check.id] = beneath or ([check.id] if has_failed else [])
        if has_failed and check.id not in essential:
            outcome = replace(outcome, status="warn")
        findings[check.id] = Finding(check, outcome, next(iter(beneath), None), is_shown)
    return Diagnosis(subject, findings, goal)


def _judge(check: Check, subject: Subject, is_wanted: bool) -> Outcome:
    """Return a check's outcome. In what the person wants, every observed fault is a failure."""
    try:
        with parsing_evidence():
            outcome = with_known_bad_version(check.id, check.rule(subject), subject)
            if is_wanted:
                outcome = replace(outcome.if_wanted or outcome, shortfall=outcome.shortfall)
            if is_wanted and outcome.status == "warn" and not outcome.is_suspicion:
                outcome = replace(outcome, status="fail")
            return with_obstacle(check.id, outcome, subject)
    except Unknown as unknown:
        return Outcome("unknown", str(unknown))


def _accounts_for(earlier: Finding, outcome: Outcome) -> bool:
    """Tell whether an earlier check's fault would account for this one."""
    if not (outcome.cause and earlier.is_shown and earlier.status in ("warn", "fail")):
        return False
    return earlier.status == "fail" or outcome.status != "fail"
