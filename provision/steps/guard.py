"""Installs or removes the guard, which checks the stack after each upgrade."""

from gemma3n_setup.checks.facts.evidence import listed
from gemma3n_setup.common import guard_paths
from gemma3n_setup.provision.steps.context import Context, owns_kernel
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import Step

SUMMARY = (
    "Install the guard: a check at each boot, a timer for its metrics, and a package hook that"
    " warns. It changes nothing and sends nothing. A profile's guard.enable turns it off"
)


def plan(context: Context) -> Step | None:
    """Plan the guard if any of its files is missing, or its removal if the profile has it off."""
    if "guard-files" not in context.evidence.listings:  # an earlier release's snapshot
        return None
    present, manager = set(listed(context.evidence, "guard-files")), context.release.package_manager
    if not context.profile.guard.enable:
        summary, reason = "Remove the guard", "the profile turns it off"
        off = {"guard_enabled": False}
        removal = Step(id="guard", role="guard", summary=summary, reason=reason, variables=off)
        return removal if present else None
    if present >= {*guard_paths.FILES, guard_paths.PACKAGE_HOOKS[manager]}:
        return None
    if manager == "dnf":
        context.notes.append("The guard's package hook needs libdnf5-plugin-actions.")
    return Step(
        id="guard",
        role="guard",
        summary=SUMMARY,
        reason="one of its files is missing" if present else "an upgrade can break the stack",
        variables={"guard_enabled": True, "guard_package_manager": manager},
    )


KIND = StepKind(id="guard", role="guard", plan=plan, needs=(owns_kernel,))
