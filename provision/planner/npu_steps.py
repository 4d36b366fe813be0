"""The steps that give the NPU its kernel, driver, firmware and XRT."""

from gemma3n_setup.checks.facts import installed, system, xrt
from gemma3n_setup.checks.facts.evidence import version
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.provision.planner.context import Context, Need, pending
from gemma3n_setup.provision.planner.plan import Step

NO_DRIVER = ("kernel-too-old", "npu-driver-missing")


def _kernel_need(context: Context) -> Need | None:
    """A working kernel is never replaced."""
    return context.fault("kernel", "kernel", "firmware", "driver", "npu-access", "pyxrt")


def _takes_dkms(context: Context) -> bool:
    """Only where no in-tree driver is to be had: the profile keeps a kernel that has none."""
    need = _kernel_need(context)
    return (
        not context.profile.kernel.upgrade
        and context.distribution.dkms is not None
        and need is not None
        and need.outcome.cause in NO_DRIVER
        and not need.outcome.waits_for
        and version(context.evidence.kernel_release) >= version(pins().kernel.floor)
    )


def kernel(context: Context) -> Step | None:
    need, distribution = _kernel_need(context), context.distribution
    if need is None or _takes_dkms(context):
        return None
    if need.outcome.waits_for:
        return pending("kernel", need)
    if "kernel" in installed.roles_awaiting_reboot(context.evidence):
        return pending("kernel", Need(need.reason, need.outcome.until("reboot")))
    if not context.profile.kernel.upgrade:
        summary = "Install a kernel that can drive the NPU; the profile forbids setup to"
        return Step(id="kernel", role=None, state="manual", summary=summary, reason=need.reason)

    present = system.packages(context.evidence)
    headers = [name for name in present if name == distribution.kernel_headers]
    running = [name for name in present if name == f"linux-image-{context.evidence.kernel_release}"]
    return Step(
        id="kernel",
        role="kernel",
        summary=f"Install {context.describe(distribution.kernel)}, beside the running kernel",
        reason=need.reason,
        reboot=True,
        variables=context.installing("kernel", distribution.kernel, *headers)
        | {"kernel_keep_packages": running},
    )


def xdna(context: Context) -> Step | None:
    distribution, need = context.distribution, context.need("xdna", "firmware")
    kernel_need = _kernel_need(context)
    dkms = distribution.dkms if _takes_dkms(context) else None
    if dkms and kernel_need:
        reason = f"{kernel_need.reason}, and the profile keeps this kernel"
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


def xrt_step(context: Context) -> Step | None:
    need, wanted = context.need("xrt", "xrt", "pyxrt"), context.distribution.xrt
    if need is None:
        return None
    if own := [one for one in xrt.installations(context.evidence) if one.is_self_built]:
        summary = f"Complete your own {own[0]}, or remove it. Packages beside it would mix versions"
        return Step(id="xrt", role=None, state="manual", summary=summary, reason=need.reason)
    summary = f"Install XRT, its NPU plugin and pyxrt: {context.describe(wanted)}"
    namesake = system.packages(context.evidence).get("python3-xrt")
    if namesake and version(namesake.version) < (2,):
        summary += ". This replaces the X-ray package that is also called python3-xrt"
    variables = context.installing("xrt", wanted)
    return Step(id="xrt", role="xrt", summary=summary, reason=need.reason, variables=variables)
