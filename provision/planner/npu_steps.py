"""The steps that give the NPU its driver, firmware and XRT."""

from gemma3n_setup.checks.facts import boot, installed, system, xrt
from gemma3n_setup.checks.facts.evidence import version
from gemma3n_setup.checks.remedies import fix_for
from gemma3n_setup.common.paths import ENROLMENT_PASSWORD
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.provision.planner.context import Context, Need, manual, pending
from gemma3n_setup.provision.planner.kernel_steps import kernel_need, takes_dkms
from gemma3n_setup.provision.planner.plan import Step


def xdna(context: Context) -> Step | None:
    distribution, need = context.distribution, context.need("xdna", "firmware")
    no_driver = kernel_need(context)
    dkms = distribution.dkms if takes_dkms(context) else None
    if dkms and no_driver:
        reason = f"{no_driver.reason}, and the profile keeps this kernel"
    elif need:
        reason = need.reason
    elif context.will_run("kernel"):
        reason = "the new kernel needs the firmware that goes with it"
    elif "xdna" in installed.roles_awaiting_reboot(context.evidence):
        waiting = context.outcome("driver").until("reboot")
        return pending("xdna", Need("a new driver or firmware loads only at boot", waiting))
    else:
        return None
    driver = f", and the DKMS driver: {context.describe(dkms)}" if dkms else ""
    return Step(
        id="xdna",
        role="xdna",
        summary=f"Install the NPU's firmware: {context.describe(distribution.firmware)}{driver}",
        reason=reason,
        reboot=True,
        variables=context.installing("xdna", distribution.firmware)
        | (context.installing("xdna_dkms", dkms) if dkms else {}),
    )


def module_key(context: Context) -> Step | None:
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
        variables={"module_key_packages": ["mokutil"]},
    )


def xrt_step(context: Context) -> Step | None:
    need, wanted = context.need("xrt", "xrt", "pyxrt"), context.distribution.xrt
    if need is None:
        return None
    if own := [one for one in xrt.installations(context.evidence) if one.is_self_built]:
        summary = f"Complete your own {own[0]}, or remove it. Packages beside it would mix versions"
        return manual("xrt", summary, need.reason)
    if wanted is None:
        return manual("xrt", fix_for(need.outcome, context.release, "").summary[:-1], need.reason)
    summary = f"Install XRT, its NPU plugin and pyxrt: {context.describe(wanted)}"
    namesake = system.packages(context.evidence).get("python3-xrt")
    if namesake and version(namesake.version) < (2,):
        summary += ". This replaces the X-ray package that is also called python3-xrt"
    variables = context.installing("xrt", wanted)
    return Step(id="xrt", role="xrt", summary=summary, reason=need.reason, variables=variables)
