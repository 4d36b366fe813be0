"""Installs a Linux kernel that can drive the NPU, beside the running one."""

from gemma3n_setup.checks.facts import boot, installed, system
from gemma3n_setup.checks.facts.evidence import version
from gemma3n_setup.profiles.knowledge import PackageSet, pins
from gemma3n_setup.provision.steps import supplies
from gemma3n_setup.provision.steps.context import Context, Need, manual, owns_kernel, pending
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import Step
from gemma3n_setup.provision.steps.supplies import Supply

NO_DRIVER = ("kernel-too-old", "npu-driver-missing")


def kernel_need(context: Context) -> Need | None:
    """Return the fault that a newer Linux kernel would mend. A working one is never replaced."""
    return context.fault("kernel", "kernel", "firmware", "driver", "npu-access", "pyxrt")


def takes_dkms(context: Context) -> bool:
    """Tell whether DKMS must bring the driver, since the profile keeps a kernel without one."""
    need, limits = kernel_need(context), pins().kernel
    series = version(context.evidence.kernel_release)[:2]
    return (
        not context.profile.kernel.upgrade
        and context.distribution.dkms is not None
        and need is not None
        and need.outcome.cause in NO_DRIVER
        and not need.outcome.waits_for
        and not boot.kernel_is_snap(context.evidence)
        and version(limits.first_for_dkms) <= series <= version(limits.last_for_dkms)
    )


def may_change_boot(context: Context) -> bool:
    """Tell whether setup may choose which Linux kernel this machine boots."""
    need = kernel_need(context)
    return context.release.takes_kernel and not (need and need.outcome.obstacle)


def plan(context: Context) -> Step | None:
    """Plan the distribution's newer kernel, or say what the user must do in its place."""
    need, distribution, evidence = kernel_need(context), context.distribution, context.evidence
    has_fallen_back = context.outcome("kernel").cause == "kernel-boot-failed"
    if need is None or takes_dkms(context) or has_fallen_back:
        return None
    if need.outcome.waits_for:
        return pending("kernel", need)
    if "kernel" in installed.roles_awaiting_reboot(evidence):
        return pending("kernel", Need(need.reason, need.outcome.until("reboot")))
    if need.outcome.obstacle:
        return manual("kernel", need.outcome.obstacle, need.reason)
    if not (context.release.takes_kernel and distribution.kernel):
        name = context.release.name
        summary = f"Update to Linux 7.0 or newer. Setup does not change {name}'s kernel"
        return manual("kernel", summary, need.reason)
    if not context.profile.kernel.upgrade:
        summary = "Install a kernel that can drive the NPU; the profile forbids setup to"
        return manual("kernel", summary, need.reason)
    if boot.cannot_try_once(evidence):
        context.notes.append("The new kernel may become the default untried. The old one stays.")
    return _installing(context, distribution.kernel, need)


def _headers_in_use(context: Context) -> list[str]:
    present = system.packages(context.evidence)
    return [name for name in present if name == context.distribution.kernel_headers]


def _supplies(context: Context) -> list[Supply]:
    if not (context.release.takes_kernel and context.profile.kernel.upgrade):
        return []
    nvidia = system.nvidia_packages_for_new_kernel(context.evidence)
    wanted = context.distribution.kernel
    return supplies.packages(context, wanted, *_headers_in_use(context), *nvidia)


def _installing(context: Context, wanted: PackageSet, need: Need) -> Step:
    evidence, headers = context.evidence, _headers_in_use(context)
    present = system.packages(evidence)
    running = [name for name in present if name == f"linux-image-{evidence.kernel_release}"]
    nvidia = system.nvidia_packages_for_new_kernel(evidence)
    summary = f"Install {context.describe(wanted)}, beside the running kernel"
    if nvidia:
        summary += f", with NVIDIA's modules for it: {', '.join(nvidia)}"
    return Step(
        id="kernel",
        role="kernel",
        summary=summary,
        reason=need.reason,
        reboot=True,
        variables=context.installing("kernel", wanted, *headers, *nvidia)
        | {"kernel_keep_packages": running, "kernel_boot_loader": boot.loader(evidence)},
    )


KIND = StepKind(
    id="kernel",
    role="kernel",
    plan=plan,
    companions=("xdna",),
    never_without=("boot_trial",),
    needs=(owns_kernel,),
    is_safe_to_repeat=lambda context: bool(kernel_need(context)) and may_change_boot(context),
    packages=(Packages("kernel", upgrade=True),),
    supplies=_supplies,
)
