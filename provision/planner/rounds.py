"""One turn of collect, plan, apply. Setup goes round until there is no role left to run."""

from typing import Any

import msgspec

from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.profiles.profile import AppliedProfile
from gemma3n_setup.provision.planner.plan import KernelRequest, Plan
from gemma3n_setup.provision.planner.planner import make_plan

PROFILE_RECORD_VERSION = 1


class Round(msgspec.Struct):
    plan: Plan
    roles: list[str]
    variables: dict[str, Any]
    applied: list[str]
    profile_record: str
    problem: str | None


def next_round(diagnoses: list[Diagnosis], request: KernelRequest, applied: list[str]) -> Round:
    """No step is applied twice, so a step that does not work cannot make setup loop."""
    if "npu_kernel" in applied:
        request = msgspec.structs.replace(request, retry=False)
    plan, profile = make_plan(diagnoses, request), diagnoses[0].subject.profile
    decided = [step for step in plan.having("needed") if not step.decided_afterwards]
    fresh = [step for step in decided if step.id not in applied]
    problem = plan.refusal
    if decided and not fresh:
        problem = f"{decided[0].id} is still needed after it ran: {decided[0].reason}"
    variables = {name: value for step in fresh for name, value in step.variables.items()}
    record = AppliedProfile(PROFILE_RECORD_VERSION, profile.without_network())
    return Round(
        plan=plan,
        roles=[step.role for step in fresh if step.role],
        variables=variables | {"runtime_conda_channel": profile.conda_channel},
        applied=[*applied, *(step.id for step in fresh)],
        profile_record=msgspec.json.encode(record).decode(),
        problem=problem,
    )
