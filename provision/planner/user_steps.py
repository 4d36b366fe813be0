"""The steps that let a user at the devices."""

from gemma3n_setup.profiles.sizes import UNLIMITED, format_size, parse_size
from gemma3n_setup.provision.planner.context import Context, pending
from gemma3n_setup.provision.planner.plan import Step


def memlock(context: Context) -> Step | None:
    need = context.need("memlock", "memlock")
    if need is None:
        return None
    if need.is_pending:
        return pending("memlock", need)
    limit = parse_size(context.profile.memlock.limit)
    return Step(
        id="memlock",
        role="memlock",
        summary=f"Set memlock to {format_size(limit)} for logins, the user manager and services",
        reason=need.outcome.shortfall or need.reason,
        variables={
            "memlock_limit": "unlimited" if limit == UNLIMITED else f"{limit // 1024:.0f}",
            "memlock_users": [one.subject.evidence.user.name for one in context.diagnoses],
        },
    )


def access(context: Context) -> Step | None:
    needs = {
        diagnosis.subject.evidence.user.name: need
        for diagnosis in context.diagnoses
        if (need := context.need("access", "npu-access", "igpu-access", of=diagnosis))
    }
    users = [user for user, need in needs.items() if not need.is_pending]
    if not users:
        return next((pending("access", need) for need in needs.values()), None)
    return Step(
        id="access",
        role="access",
        summary=f"Add {', '.join(users)} to the render and video groups, and add udev rules",
        reason=needs[users[0]].reason,
        variables={"access_users": users},
    )
