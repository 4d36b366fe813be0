"""Installs or removes the service that serves the model at each boot."""

from gemma3n_setup.checks.facts import add_ons, serving
from gemma3n_setup.checks.rules.serving import unit_memlock
from gemma3n_setup.common import paths
from gemma3n_setup.provision.steps.context import Context, has_igpu
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import Step

FIRST_FREE_PORT = 1024
FOR_THE_NPU = ("driver", "firmware", "fastflowlm")


def plan(context: Context) -> Step | None:
    """Plan the service as the profile asks, and a restart for a new model or runtime."""
    profile, need = context.profile, context.need("service", "service")
    if need and not profile.service.enable:
        summary, off = "Stop and remove the service", {"service_enabled": False}
        return Step(
            id="service", role="service", summary=summary, reason=need.reason, variables=off
        )
    parts = ("fastflowlm",) if profile.serves_on_npu else ("model", "runtime")
    if not (profile.service.enable and (need or any(map(context.will_run, parts)))):
        return None
    # With no CPU to fall back to, it cannot start before FastFlowLM and the NPU work.
    must_wait = profile.serves_on_npu and any(context.outcome(one).cause for one in FOR_THE_NPU)
    if must_wait and not any(map(context.will_run, context.steps)):
        context.notes.append("The service is left out until FastFlowLM and the NPU work.")
        return None
    owner = None if context.will_run("model") else serving.model_owner(context.evidence, profile)
    user = owner or context.evidence.user.name
    if profile.service.port < FIRST_FREE_PORT and user != "root":
        context.notes.append(
            f"The service runs as {user}, and by default only root may listen below port"
            f" {FIRST_FREE_PORT}."
        )
    reach = "this machine only" if profile.service.is_local else "other machines, with an API key"
    what = profile.model_name
    if profile.serves_on_npu:
        what = f"{add_ons.npu_model(context.evidence, profile)} from the NPU"
    return Step(
        id="service",
        role="service",
        decided_afterwards=must_wait,
        summary=f"Serve {what} as {user} at {profile.service.endpoint}, for {reach},"
        " now and at each boot",
        reason=need.reason if need else "its model or runtime changes",
        variables={
            "service_enabled": True,
            "service_user": user,
            "service_arguments": serving.serve_arguments(profile),
            "service_loopback_only": profile.service.is_local,
            "service_memlock": unit_memlock(profile),
            "service_restart": True,
            **({} if profile.service.device == "igpu" else _for_fastflowlm(context)),
        },
    )


def _for_fastflowlm(context: Context) -> dict[str, object]:
    """Return the variables that let a service, which has no login, find flm and its models."""
    environment = {
        paths.FLM_VARIABLE: add_ons.flm_program(context.evidence) or str(paths.FLM_ON_PATH),
        "FLM_MODEL_PATH": add_ons.npu_models_base(context.evidence),
    }
    return {"service_environment": environment}


KIND = StepKind(
    id="service",
    role="service",
    plan=plan,
    companions=("runtime", "model", "fastflowlm"),
    is_turned_off=lambda context: not context.profile.service.enable,
    needs=(has_igpu,),
)
