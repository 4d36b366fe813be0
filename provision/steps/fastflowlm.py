"""Installs FastFlowLM for all users, and one of its Gemma models for the first."""

from typing import Any

from gemma3n_setup.checks.facts import add_ons as facts
from gemma3n_setup.common import paths
from gemma3n_setup.profiles.npu_models import KNOWN
from gemma3n_setup.provision.steps import add_on, supplies
from gemma3n_setup.provision.steps.context import Context
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply

NAME = "fastflowlm"


def plan(context: Context) -> Step | None:
    """Plan the release and the model, or whichever of them is missing."""
    evidence, profile = context.evidence, context.profile
    if facts.has_users_own_flm(evidence):
        add_on.leave_alone(context, NAME, facts.flm_program(evidence))
    if (need := add_on.need_of(context, NAME)) is None:
        return None
    tag, user = facts.npu_model(evidence, profile), evidence.user.name
    is_release_due = bool(facts.why_install_flm(evidence, profile))
    summary = (
        f"As {user}, find or download {tag} in {facts.npu_models_base(evidence)}, since FastFlowLM"
        " has no Gemma 3n. The model has its own terms"
    )
    variables: dict[str, Any] = {
        "fastflowlm_install": is_release_due,
        "fastflowlm_user": user,
        "fastflowlm_model": tag,
    }
    if is_release_due:
        summary = f"Install FastFlowLM in {paths.FASTFLOWLM}, as {paths.FLM_ON_PATH}. {summary}"
        variables |= context.installing(NAME, context.distribution.fastflowlm_libraries)
        variables["fastflowlm_downloads"] = context.replacements(NAME)
    return add_on.installing(NAME, need, summary, variables)


def _downloads(context: Context, step: Step) -> list[PlannedDownload]:
    release = context.downloading(NAME) if step.variables["fastflowlm_install"] else []
    tag = step.variables["fastflowlm_model"]
    if tag in KNOWN and tag not in facts.npu_models(context.evidence):
        return [*release, PlannedDownload(tag, KNOWN[tag].size, KNOWN[tag].licence)]
    return release


def _supplies(context: Context) -> list[Supply]:
    if NAME not in context.profile.wanted_add_ons:
        return []
    return [
        *supplies.packages(context, context.distribution.fastflowlm_libraries),
        Supply("download", (NAME,)),
        Supply("npu-model", (facts.npu_model(context.evidence, context.profile),)),
    ]


KIND = StepKind(
    id=NAME,
    role=NAME,
    plan=plan,
    optional=True,
    repeatable=False,
    packages=(Packages(NAME),),
    downloads=_downloads,
    supplies=_supplies,
)
