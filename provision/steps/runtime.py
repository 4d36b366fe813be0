"""Installs llama.cpp under /opt, for all users."""

from contextlib import suppress

from gemma3n_setup.checks.facts import installed
from gemma3n_setup.common.errors import UNPARSABLE
from gemma3n_setup.profiles.knowledge import runtime_lock
from gemma3n_setup.profiles.runtime_builds import (
    CONDA_FORGE_LICENCE,
    UPSTREAM_DOWNLOAD,
    allowed_builds,
    conda_forge_build,
    describe_download,
)
from gemma3n_setup.provision.steps.context import (
    Context,
    has_igpu,
)
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply


def plan(context: Context) -> Step | None:
    """Plan the step if llama.cpp is missing or damaged, or another build has been chosen."""
    need = context.need("runtime", "runtime")
    reason = need.reason if need else _changed_choice(context)
    if not reason:
        return None
    installing = f"Install {describe_download(context.profile)} under /opt/gemma3n-setup"
    return Step(
        id="runtime",
        role="runtime",
        summary=installing if need else f"Use {context.outcome('runtime').summary} from now on",
        reason=reason,
        variables={
            "runtime_llama_cpp": True,
            "runtime_llama_cpp_source": context.profile.runtime,
            "runtime_llama_cpp_downloads": context.replacements(UPSTREAM_DOWNLOAD),
        },
    )


def _changed_choice(context: Context) -> str:
    """Say if setup's last run chose otherwise. Only a run with a step stores the new choice."""
    if context.profile.llama_server or context.outcome("runtime").status != "pass":
        return ""
    with suppress(*UNPARSABLE):
        applied = installed.applied_profile(context.evidence)
        if applied and allowed_builds(applied) != allowed_builds(context.profile):
            return "setup's last run made another choice of llama.cpp"
    return ""


def _downloads(context: Context, _: Step) -> list[PlannedDownload]:
    """Describe the build that setup tries first, unless it is installed already."""
    if not context.need("runtime", "runtime"):
        return []
    if context.profile.runtime != "conda-forge":
        return context.downloading(UPSTREAM_DOWNLOAD)
    size = conda_forge_build().download_bytes
    return [PlannedDownload("llama-cpp-conda-forge", size, CONDA_FORGE_LICENCE)]


def _supplies(context: Context) -> list[Supply]:
    by_source = {
        "upstream": Supply("download", (UPSTREAM_DOWNLOAD,), route_to="llama.cpp"),
        "conda-forge": Supply("conda-forge", route_to="llama.cpp"),
    }
    builds = [] if context.profile.llama_server else allowed_builds(context.profile)
    return [by_source[build.source] for build in builds]


KIND = StepKind(
    id="runtime",
    role="runtime",
    plan=plan,
    needs=(has_igpu,),
    repeatable=False,
    downloads=_downloads,
    supplies=_supplies,
    opt_bytes=lambda: runtime_lock().room_bytes,
    runs_first=True,
)
