"""Installs Lemonade's server, and tells it to use the FastFlowLM and the models that are here."""

from gemma3n_setup.checks.facts import add_ons as facts
from gemma3n_setup.provision.steps import add_on, supplies
from gemma3n_setup.provision.steps.context import Context, manual
from gemma3n_setup.provision.steps.kind import Packages, StepKind
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply

NAME = "lemonade"
BY_HAND = "lemonade config set flm.prefer_system=true"
RELEASES = "https://github.com/lemonade-sdk/lemonade/releases"


def plan(context: Context) -> Step | None:
    """Plan the distribution's or upstream's package, after FastFlowLM."""
    evidence, distribution = context.evidence, context.distribution
    if facts.has_lemonade(evidence) and not facts.has_our_lemonade_settings(evidence):
        add_on.leave_alone(context, NAME, f"it takes the flm on the PATH after {BY_HAND}")
    need = add_on.need_of(context, NAME)
    if need is None or not add_on.is_on_its_way(context, "fastflowlm"):
        return None
    if distribution.lemonade is None:
        summary = f"Install Lemonade from {RELEASES}, for which setup has no hash. Run {BY_HAND}"
        return manual(NAME, summary, need.reason)
    if facts.flm_program(evidence).startswith(f"{evidence.user.home}/"):
        context.notes.append("Lemonade's service cannot see an flm that is in your home folder.")
    what, download = context.describe(distribution.lemonade), distribution.lemonade_download
    models = f"{facts.npu_models_base(evidence)}/models"
    if download:
        what = f"its makers' package, with {what}"
    variables = context.installing(NAME, distribution.lemonade) | {
        "lemonade_download": download,
        "lemonade_replacements": context.replacements(download),
        "lemonade_models": models,
    }
    summary = f"Install Lemonade: {what}. Have it use flm, and let it read {models}"
    return add_on.installing(NAME, need, summary, variables)


def _downloads(context: Context, step: Step) -> list[PlannedDownload]:
    name = step.variables["lemonade_download"]
    return context.downloading(name) if name else []


def _supplies(context: Context) -> list[Supply]:
    if NAME not in context.profile.wanted_add_ons:
        return []
    download = context.distribution.lemonade_download
    packages = supplies.packages(context, context.distribution.lemonade)
    return [*packages, Supply("package-file", (download,))] if download else packages


KIND = StepKind(
    id=NAME,
    role=NAME,
    plan=plan,
    companions=("fastflowlm",),
    optional=True,
    packages=(Packages(NAME),),
    downloads=_downloads,
    supplies=_supplies,
)
