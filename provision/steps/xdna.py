"""Installs the NPU's firmware and, where the Linux kernel has none, its driver."""

from gemma3n_setup.checks.facts import installed
from gemma3n_setup.provision.steps import supplies
from gemma3n_setup.provision.steps.context import Context, Need, owns_kernel, pending
from gemma3n_setup.provision.steps.kernel import kernel_need, takes_dkms
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import Step
from gemma3n_setup.provision.steps.supplies import Supply


def plan(context: Context) -> Step | None:
    """Plan the firmware package, and the DKMS driver for a Linux kernel that must be kept."""
    distribution, need = context.distribution, context.need("xdna", "firmware")
    no_driver = kernel_need(context)
    dkms = distribution.dkms if takes_dkms(context) else None
    mends = []
    if dkms and no_driver:
        reason = f"{no_driver.reason}, and the profile keeps this kernel"
        mends = context.checks_mended_by("kernel")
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
        mends=mends,
        variables=context.installing("xdna", distribution.firmware)
        | (context.installing("xdna_dkms", dkms) if dkms else {}),
    )


def _supplies(context: Context) -> list[Supply]:
    dkms = context.distribution.dkms if takes_dkms(context) else None
    firmware = supplies.packages(context, context.distribution.firmware)
    return [*firmware, *supplies.packages(context, dkms)]


KIND = StepKind(
    id="xdna",
    role="xdna",
    plan=plan,
    companions=("npu_firmware", "module_key"),
    needs=(owns_kernel,),
    packages=(Packages("xdna", upgrade=True), Packages("xdna_dkms")),
    supplies=_supplies,
)
