"""Puts the profile's model in the user's cache."""

from gemma3n_setup.checks.facts import serving
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.profiles.models import HubName, hub_name
from gemma3n_setup.provision.steps.context import Context, has_igpu
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply


def plan(context: Context) -> Step | None:
    """Plan the download if the model is missing, or if a new service's user lacks it."""
    need, user = context.need("model", "model"), context.evidence.user.name
    owner = serving.model_owner(context.evidence, context.profile)
    # A service stays with its user, but a new one is for whoever asks.
    is_new_service = context.profile.service.enable and not serving.unit(context.evidence)
    if need is None and not (is_new_service and owner and owner != user):
        return None
    name, mmproj = context.profile.model_name, context.profile.encoder_name
    reason = need.reason if need else f"the service is to run as {user}, and {owner} has the model"
    names = " and ".join(filter(None, (name, mmproj)))
    return Step(
        id="model",
        role="model",
        summary=f"As {user}, find {names}, or download into that user's cache.{_terms(name)}",
        reason=reason,
        variables={"model_user": user, "model_name": name, "model_mmproj": mmproj},
    )


def _on_hub(text: str) -> HubName | None:
    """Parse a name. A bad one is refused when the model is fetched, and the plan is still shown."""
    try:
        return hub_name(text)
    except BadInput:
        return None


def _terms(text: str) -> str:
    """Return a space and a sentence about a model's licence, or "" if nothing is downloaded."""
    name = _on_hub(text)
    if name is None:
        return ""
    if name.licence is None:
        return " Its repository states its licence."
    licence, address = name.licence
    if name.is_gemma:
        return f" Gemma's terms apply: {address}"
    return f" It is under {licence}: {address}"


def _downloads(context: Context, _step: Step) -> list[PlannedDownload]:
    """Describe the files whose size the catalogue knows. They may be cached already."""
    model = _on_hub(context.profile.model_name)
    names = (model, model.encoder if model else None, _on_hub(context.profile.model.mmproj))
    return [
        PlannedDownload(file.name, file.size, name.licence[0])
        for name in dict.fromkeys(names)
        if name and name.licence
        for file in name.pinned
    ]


def _supplies(context: Context) -> list[Supply]:
    names = (context.profile.model_name, context.profile.encoder_name)
    return [Supply("model", (name,)) for name in names if _on_hub(name)]


KIND = StepKind(
    id="model",
    role="model",
    plan=plan,
    companions=("service",),
    needs=(has_igpu,),
    repeatable=False,
    downloads=_downloads,
    supplies=_supplies,
)
