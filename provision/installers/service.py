"""Works out what `serve --install` and `serve --uninstall` ask setup to do."""

from pathlib import Path

from msgspec.structs import replace

from gemma3n_setup.checks import smoke_run
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.inference.models.local import open_runnable
from gemma3n_setup.profiles.models import anchored_name
from gemma3n_setup.profiles.profile import FastFlowLmChoice, ModelChoice, Profile, ServiceChoice
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.planner.planner import make_plan

STEPS = ["service"]


def profile_with_service(
    profile: Profile, service: ServiceChoice, model: str | None, mmproj: str | None
) -> Profile:
    """Return the profile with this service and its model, so that a later setup keeps both."""
    if service.enable and service.device == "npu":
        tag = FastFlowLmChoice(model) if model else profile.fastflowlm
        add_ons = (*profile.add_ons, "fastflowlm")  # so that it outlasts the service
        return replace(profile, service=service, fastflowlm=tag, add_ons=add_ons)
    files = ModelChoice(anchored_name(model)) if model else profile.model
    if mmproj:
        files = replace(files, mmproj=anchored_name(mmproj))
    return replace(profile, service=service, model=files if service.enable else ModelChoice())


def plan_service_change(snapshot: Snapshot, profile: Profile) -> Plan:
    """Plan the service's step and the steps that it needs, or say why it cannot be done here."""
    if profile.service.enable:
        _check_local_files(profile)
    diagnosis = diagnose(snapshot, profile)
    plan = make_plan([diagnosis], only=STEPS)
    if plan.refusal or diagnosis.findings["igpu"].status == "fail":
        why = plan.refusal or "This machine has no Radeon iGPU."
        advice = "" if profile.service.enable else " gemma3n-setup undo removes one anywhere."
        raise Failure(f"The service is for machines that setup supports. {why}{advice}")
    if profile.service.enable:
        _refuse_files_in_tmp(profile)
    return plan


def _refuse_files_in_tmp(profile: Profile) -> None:
    files = (profile.model.name, profile.model.mmproj, profile.service.api_key_file)
    for file in (*files, profile.llama_server, *profile.service.flags):
        if file.startswith("/tmp/"):
            raise BadInput(f"The service cannot see {file}, since it has a /tmp of its own.")


def _check_local_files(profile: Profile) -> None:
    """Check each file that the service will read, before sudo and before anything has changed."""
    from gemma3n_setup.inference.llama_cpp import api_key, serving

    if profile.llama_server:
        smoke_run.find_server(profile)
    if profile.model.name.startswith("/"):
        open_runnable(Path(profile.model.name))
    if profile.model.mmproj.startswith("/"):
        serving.flags_for(Path(profile.model.mmproj))
    if profile.service.api_key_file:
        api_key.read_key(Path(profile.service.api_key_file))
