"""Plans one round of collect, plan and apply. Setup goes round until no step is left to run."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.checks.facts import system
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.profiles.profile import AppliedProfile
from gemma3n_setup.provision.planner import passwords, reboots, unfinished
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.steps.catalogue import STEP_KINDS
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from gemma3n_setup.provision.steps.npu_kernel import READY_MADE_VARIABLE
from gemma3n_setup.provision.steps.step import Step

PROFILE_RECORD_VERSION = 1
READY_MADE_ATTEMPT = "npu_kernel:ready-made"


class Round(msgspec.Struct):
    """Holds all that the playbook needs for one round."""

    plan: Plan
    roles: list[str]
    variables: dict[str, Any]
    # The steps to run now, each with its own variables.
    steps: dict[str, dict[str, Any]]
    # What this run has tried, this round included.
    applied: list[str]
    # The contents of profile.json, and of unfinished.json while the round runs.
    profile_record: str
    begun_record: str
    # A reboot is due, and needs nobody at the console.
    may_reboot: bool
    # Why setup must stop.
    problem: str | None
    # The round's one step, if setup goes on even when it fails.
    optional_step: str = ""
    # The contents of unfinished.json after the round, if interrupted steps are still owed.
    owed_record: str = ""
    # The contents of passwords.json, if any address holds one.
    passwords_record: str = ""


def next_round(
    diagnoses: list[Diagnosis],
    request: KernelRequest,
    applied: list[str],
    only: Sequence[str] | None = None,
    skip: Sequence[str] = (),
    given_up: Sequence[str] = (),
    is_only_round: bool = False,
    stored_addresses: Mapping[str, str] | None = None,
) -> Round:
    """Plan the next round. No step is applied twice, so one that does not work makes no loop.

    `given_up` names the optional steps that have failed in this run. `stored_addresses` comes from
    passwords.json, and gives interrupted steps their passwords back.
    """
    if {"npu_kernel", READY_MADE_ATTEMPT} & {*applied}:
        request = msgspec.structs.replace(request, was_built=True)
    subject, known = diagnoses[0].subject, stored_addresses or {}
    plan = make_plan(diagnoses, request, only, [*skip, *given_up])
    decided = [step for step in plan.having("needed") if not step.decided_afterwards]
    now = [passwords.unmasked(step, known) for step in decided if _attempt_at(step) not in applied]
    if not is_only_round:
        now = [step for step in now if not _is_optional(step)] or now[:1]
    problem = plan.refusal
    if decided and not now:
        problem = f"{decided[0].id} is still needed after it ran: {decided[0].reason}"

    profile, steps = subject.profile, {step.id: step.variables for step in now}
    begun = unfinished.begun_with(profile, subject.evidence) if now else []
    owed = [passwords.unmasked(step, known) for step in begun if step.id not in steps]
    secret = passwords.Passwords()
    stored_profile = passwords.masked(profile.without_network(), secret.addresses)
    for step in (*now, *owed):
        passwords.masked(step, secret.addresses)

    variables = {name: value for step in now for name, value in step.variables.items()}
    users = [diagnosis.subject.evidence.user.name for diagnosis in diagnoses]
    return Round(
        plan=passwords.masked(plan),
        roles=[step.role for step in now if step.role],
        variables=variables
        | _for_preflight(now)
        | {"runtime_conda_channel": profile.conda_channel}
        | {"venv_from_kit": _for_the_compiler(now, subject.evidence)},
        steps=steps,
        applied=[*applied, *map(_attempt_at, now)],
        profile_record=_as_json(AppliedProfile(PROFILE_RECORD_VERSION, stored_profile, users)),
        begun_record=unfinished.record_of([*now, *owed], profile),
        owed_record=unfinished.record_of(owed, profile, is_repaired=True) if owed else "",
        passwords_record=_as_json(secret) if secret.addresses else "",
        may_reboot=plan.can_reboot and not reboots.why_not_now(plan),
        problem=problem,
        optional_step=now[0].id if len(now) == 1 and _is_optional(now[0]) else "",
    )


def _as_json(record: msgspec.Struct) -> str:
    return msgspec.json.encode(record).decode()


def _is_optional(step: Step) -> bool:
    return step.id in STEP_KINDS and STEP_KINDS[step.id].optional


def _attempt_at(step: Step) -> str:
    """Name what a step tries. The NPU kernel's step may run once for each of its two routes."""
    return READY_MADE_ATTEMPT if step.variables.get(READY_MADE_VARIABLE) else step.id


def _for_the_compiler(steps: list[Step], evidence: Evidence) -> list[str]:
    """Return the venv module's packages if a step needs them. A kit starts without that module."""
    if not any(one.name == "npu-compiler" for step in steps for one in step.downloads):
        return []
    base = system.release(evidence).supported
    return base.venv if base else []


def _for_preflight(steps: list[Step]) -> dict[str, Any]:
    """Return the preflight role's variables: every package and all the space that steps need."""
    kinds = [(STEP_KINDS[step.id], step.variables) for step in steps if step.id in STEP_KINDS]
    package_sets = [
        {
            "names": names,
            "repository": variables.get(f"{packages.prefix}_repository", {}),
            "upgrade": packages.upgrade,
        }
        for kind, variables in kinds
        for packages in kind.packages
        if (names := variables.get(f"{packages.prefix}_packages"))
    ]
    opt_bytes = sum(kind.opt_bytes() for kind, _ in kinds)
    return {"preflight_package_sets": package_sets, "preflight_opt_bytes": opt_bytes}
