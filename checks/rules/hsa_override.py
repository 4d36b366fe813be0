"""HSA_OVERRIDE_GFX_VERSION rescues an iGPU without kernels of its own, and breaks one with them."""

from dataclasses import dataclass

from gemma3n_setup.checks.facts import igpu, rocm
from gemma3n_setup.checks.facts.evidence import session
from gemma3n_setup.checks.facts.rocm import OVERRIDE, override_target
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, passed, warned
from gemma3n_setup.checks.rules.rocm import best_installation, usable_overrides


@dataclass(frozen=True)
class Decision:
    why: str
    variable: str = OVERRIDE
    value: str = ""
    # An override would help the iGPU, but cannot be kept from another GPU.
    withheld: bool = False

    @property
    def line(self) -> str:
        return f"{self.variable}={self.value}" if self.value else ""


def decide(subject: Subject) -> Decision:
    """What the override should be on this machine."""
    evidence, choice = subject.evidence, subject.profile.hsa_override
    device, best = igpu.required(evidence), best_installation(evidence)
    candidates = device.overrides if choice.version == "auto" else [choice.version]
    usable = [one for one in candidates if best and override_target(one) in best.targets]
    if choice.force:
        value, why = (usable or candidates)[0], "the profile forces it"
    elif best is None:
        return Decision("ROCm is not installed")
    elif device.gfx in best.targets:
        return Decision(f"ROCm has kernels for {device.gfx} itself")
    elif not usable:
        return Decision(f"ROCm has no kernels for {override_target(candidates[0])} to borrow")
    else:
        value = usable[0]
        why = f"ROCm has no kernels for {device.gfx}, but has {override_target(value)}'s"

    if len(igpu.amd_gpus(evidence)) == 1:
        return Decision(why, OVERRIDE, value)
    if best and device.kfd_node is not None and rocm.reads_per_gpu_override(evidence, best):
        return Decision(why, f"{OVERRIDE}_{device.kfd_node}", value)
    other = "this ROCm has no per-GPU variable, and the plain one would break the other AMD GPU"
    return Decision(f"{why}; {other}", withheld=True)


def check_hsa_override(subject: Subject) -> Outcome:
    evidence, wanted = subject.evidence, decide(subject)
    environment, managed = session(evidence).environment, rocm.managed_override(evidence)
    names = (f"{OVERRIDE}_{igpu.required(evidence).kfd_node}", OVERRIDE)
    name = next((name for name in names if name in environment), None)
    if name:
        outcome = _judge_setting(subject, wanted, name, environment[name])
    elif wanted.value or wanted.withheld:
        outcome = warned("hsa-override-missing", f"{OVERRIDE} is unset: {wanted.why}")
    else:
        outcome = passed(f"unset: {wanted.why}")

    users_own_works = name and not managed and outcome.status == "pass"
    if managed != wanted.line and not users_own_works:
        return outcome.lacking(wanted.why)
    return outcome.until("login") if managed and not name else outcome


def _judge_setting(subject: Subject, wanted: Decision, name: str, value: str) -> Outcome:
    evidence, setting = subject.evidence, f"{name}={value}"
    device, best = igpu.required(evidence), best_installation(evidence)
    target = override_target(value)
    if setting == wanted.line:
        return passed(f"{setting}: {wanted.why}")
    if target is None:
        why = "ROCm rejects anything but three numbers with dots, even an empty value"
    elif name == OVERRIDE and len(igpu.amd_gpus(evidence)) > 1:
        why = "it applies to both AMD GPUs"
    elif target == device.gfx:
        return passed(f"{setting}, which changes nothing")
    elif best and device.gfx in best.targets:
        why = f"it hides ROCm's own kernels for {device.gfx}"
    elif value not in (usable_overrides(best, device) if best else device.overrides):
        why = f"{target}'s kernels are absent, or do not run on {device.gfx}"
    else:
        return passed(f"{setting}: {device.gfx} borrows {target}'s kernels")
    return warned(
        "hsa-override-wrong", f"{setting} is wrong: {why}", f"the environment has {setting}"
    )
