"""Judges the model and the service, where a profile asks for them."""

from gemma3n_setup.checks.facts import installed, serving
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, passed, skipped, warned
from gemma3n_setup.inference.proofs.record import SERVICE
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.profiles.sizes import UNLIMITED, parse_size


def unit_memlock(profile: Profile) -> str:
    limit = parse_size(profile.memlock.limit)
    return "infinity" if limit == UNLIMITED else f"{limit:.0f}"


def check_model(subject: Subject) -> Outcome:
    name = subject.profile.model_name
    if not name:
        return skipped("the profile asks for none")
    if owner := serving.model_owner(subject.evidence, subject.profile):
        return passed(f"{name}, for {owner}")
    return warned("model-missing", f"the profile asks for {name}, and setup has not fetched it")


def check_service(subject: Subject) -> Outcome:
    profile, unit = subject.profile, serving.unit(subject.evidence)
    if not profile.service.enable:
        outcome = skipped("the profile asks for none")
        applied = installed.applied_profile(subject.evidence)
        is_left = unit or (applied and applied.service.enable)  # its installation may have failed
        return outcome.lacking("the profile no longer asks for it") if is_left else outcome
    if unit is None:
        return warned("service-not-running", "the service is not installed")
    if unit.state != "active":
        return warned("service-not-running", f"the service is {unit.state}")
    if serving.FALLEN_BACK in unit.status:
        outcome = warned("service-on-cpu", "the service has fallen back to the CPU", unit.status)
    else:
        outcome = _on_its_device(unit, subject)
    if (unit.arguments, unit.memlock) != (serving.serve_arguments(profile), unit_memlock(profile)):
        return outcome.lacking("the profile changes the service's settings")
    return outcome if unit.is_confined else outcome.lacking("the service is not confined yet")


def _on_its_device(unit: serving.Unit, subject: Subject) -> Outcome:
    """Judge a running service by what its own counters showed during one request."""
    proof = subject.snapshot.proofs.get(SERVICE)
    if proof is None:
        return passed(unit.status)
    device = "the NPU" if serving.ON_NPU in unit.status else "the iGPU"
    if proof.ran_there == "not-used":
        return warned("service-left-device", f"the service has left {device}", proof.counters)
    if proof.status == "fail":
        return warned("add-on-failed", "the service does not answer rightly", proof.detail)
    return passed(unit.status, proof.describe(device))
