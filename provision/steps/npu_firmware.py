"""Keeps legacy firmware from aborting every NPU command under Linux 7."""

from gemma3n_setup.checks.facts import legacy_firmware, npu, system
from gemma3n_setup.provision.steps.context import Context, Need, owns_kernel, pending
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply

OPTION = "the driver's option force_cmdlist=N"
WOULD_ABORT = "Linux 7 would load legacy firmware, which aborts commands"


def plan(context: Context) -> Step | None:
    """Plan from the files on the disk, so that the cure comes before a new Linux kernel boots."""
    evidence, fault = context.evidence, context.fault("npu_firmware", "firmware")
    if "npu-firmware" not in evidence.listings:
        return None
    has_file = legacy_firmware.has_current_file(evidence)
    if legacy_firmware.has_own_option(evidence) and not has_file:
        context.notes.append(
            "The NPU keeps its legacy firmware, which is too old for FastFlowLM. To try the"
            f" download again, delete {legacy_firmware.OWN_OPTION_FILE} and run setup."
        )
    outcome = context.outcome("firmware")
    if outcome.waits_for and (fault or outcome.cause == "npu-firmware-too-old"):
        return pending("npu_firmware", Need(outcome.summary, outcome))
    if context.will_run("xdna") and context.distribution.firmware_is_current:
        return None
    is_cured = has_file or legacy_firmware.command_lists_are_set_off(evidence)
    would_abort = not is_cured and _next_boot_sends_command_lists(context)
    is_for_add_on = not has_file and _fastflowlm_needs_the_file(context)
    if not (fault or would_abort or is_for_add_on):
        return None
    if rebuild := context.distribution.rebuild_initramfs:
        context.notes.append(f"For the NPU's firmware, run {rebuild} before you reboot.")
    without_fault = WOULD_ABORT if would_abort else "FastFlowLM needs current firmware"
    reason = fault.reason if fault else without_fault
    step = _setting_option(reason) if has_file else _installing_file(context, reason)
    step.reboot = bool(fault) or is_for_add_on or "kernel" in context.steps
    # The distribution's package may have gained the file.
    step.decided_afterwards = context.will_run("xdna")
    return step


def _next_boot_sends_command_lists(context: Context) -> bool:
    evidence = context.evidence
    newest = system.newer_kernel_with_npu_driver(evidence) or evidence.kernel_release
    return context.will_run("kernel") or legacy_firmware.sends_command_lists_by_default(newest)


def _fastflowlm_needs_the_file(context: Context) -> bool:
    """Tell whether to fetch it for that add-on. Setup's own option marks a fetch that failed."""
    is_wanted = "fastflowlm" in context.profile.wanted_add_ons
    return is_wanted and not legacy_firmware.has_own_option(context.evidence)


def _installing_file(context: Context, reason: str) -> Step:
    chip = npu.required(context.evidence).chip
    path = f"/lib/firmware/updates/amdnpu/{chip.firmware_folder}/npu_7.sbin"
    return Step(
        id="npu_firmware",
        role="npu_firmware",
        summary=f"Install {path} from linux-firmware. If it cannot be had, set {OPTION}",
        reason=reason,
        variables={
            "npu_firmware_download": chip.firmware_download,
            "npu_firmware_path": path,
            "npu_firmware_replacements": context.replacements(chip.firmware_download),
        },
    )


def _setting_option(reason: str) -> Step:
    """Return the step for a driver that has passed over current firmware. No download can help."""
    summary = f"Set {OPTION}, and rebuild an initramfs that holds the driver"
    return Step(id="npu_firmware", role="npu_firmware", summary=summary, reason=reason)


def _downloads(context: Context, step: Step) -> list[PlannedDownload]:
    name = step.variables.get("npu_firmware_download")
    return context.downloading(name) if name else []


def _supplies(context: Context) -> list[Supply]:
    name = npu.required(context.evidence).chip.firmware_download
    return [Supply("download", (name,), is_spare=True)]


KIND = StepKind(
    id="npu_firmware",
    role="npu_firmware",
    plan=plan,
    companions=("xdna",),
    needs=(owns_kernel,),
    downloads=_downloads,
    supplies=_supplies,
)
