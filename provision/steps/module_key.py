"""Has Secure Boot trust the key that DKMS signs the NPU driver with."""

from gemma3n_setup.checks.facts import boot, system
from gemma3n_setup.checks.facts.evidence import version
from gemma3n_setup.common.paths import ENROLMENT_PASSWORD
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.provision.steps.context import Context, manual, owns_kernel
from gemma3n_setup.provision.steps.kernel import takes_dkms
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import Step
from gemma3n_setup.provision.steps.supplies import Supply

PACKAGES = ("mokutil",)


def plan(context: Context) -> Step | None:
    """Plan the key's enrolment, or tell the user what to do at the console."""
    evidence, need = context.evidence, context.fault("module_key", "driver")
    is_coming = context.will_run("xdna") and takes_dkms(context)
    if not (need or (is_coming and system.has_secure_boot(evidence))):
        return None
    reason = need.reason if need else "Secure Boot loads a DKMS driver only if it trusts its key"
    if version(evidence.kernel_release) >= version(pins().kernel.first_with_current_firmware):
        summary = "Remove the DKMS driver, and reboot. It hides this kernel's own, which is signed"
        return manual("module_key", summary, reason)
    if boot.enrolment_is_waiting(evidence):
        summary = (
            f"Note the password that sudo cat {ENROLMENT_PASSWORD} shows, and reboot. On the blue"
            " screen press a key at once, choose Enroll MOK, Continue and Yes, and type it"
        )
        return manual("module_key", summary, reason, attended=True)
    return Step(
        id="module_key",
        role="module_key",
        summary="Ask for DKMS's key to be enrolled. You confirm it at the console on the next boot",
        reason=reason,
        reboot=True,
        attended=True,
        variables={"module_key_packages": list(PACKAGES)},
    )


KIND = StepKind(
    id="module_key",
    role="module_key",
    plan=plan,
    needs=(owns_kernel,),
    packages=(Packages("module_key"),),
    supplies=lambda _: [Supply("packages", PACKAGES)],
)
