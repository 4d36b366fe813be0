"""Describes what is here of each add-on, and whether setup put it there."""

import re

from gemma3n_setup.checks.facts.evidence import (
    lines_if_any,
    listed_if_any,
    said_if_any,
    text_if_any,
)
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.common import paths
from gemma3n_setup.profiles.downloads import pinned
from gemma3n_setup.profiles.knowledge import pins
from gemma3n_setup.profiles.npu_models import chosen_tag
from gemma3n_setup.profiles.profile import Profile

LEMONADE_UNITS = ("lemond.service", "lemonade-server.service")


def flm_program(evidence: Evidence) -> str:
    """Return the flm on the user's PATH, or ""."""
    return next(iter(listed_if_any(evidence, "fastflowlm-program")), "")


def has_users_own_flm(evidence: Evidence) -> bool:
    ours = [line.path for line in lines_if_any(evidence, "fastflowlm-starter")]
    return flm_program(evidence) not in ("", *ours)


def why_install_flm(evidence: Evidence, profile: Profile) -> str:
    """Say why setup's FastFlowLM has to be installed, or return ""."""
    if has_users_own_flm(evidence):
        return ""
    source = text_if_any(evidence, "fastflowlm-source")
    if not (flm_program(evidence) and source):
        return "FastFlowLM is not installed"
    is_pinned = source == pinned("fastflowlm", profile.downloads).sha256
    return "" if is_pinned else "another release of FastFlowLM is pinned now"


def npu_models(evidence: Evidence) -> list[str]:
    """Return the tags of the models that flm has for this user."""
    said = "\n".join(said_if_any(evidence, "fastflowlm-models", "."))
    return re.findall(r'"model": *"([^"]+)"', said)


def npu_model(evidence: Evidence, profile: Profile) -> str:
    """Return the tag of the model that the NPU runs under this profile. It may be missing."""
    return chosen_tag(profile.fastflowlm.model, npu_models(evidence))


def npu_models_base(evidence: Evidence) -> str:
    """Return the folder in whose `models` FastFlowLM keeps this user's models."""
    chosen = evidence.session.environment.get("FLM_MODEL_PATH") if evidence.session else None
    return chosen or f"{evidence.user.home}/.config/flm"


def has_lemonade(evidence: Evidence) -> bool:
    shown = (said_if_any(evidence, f"service {unit}", "State=loaded") for unit in LEMONADE_UNITS)
    return any(shown) or bool(said_if_any(evidence, "lemonade-version", "version"))


def has_our_lemonade_settings(evidence: Evidence) -> bool:
    return bool(lines_if_any(evidence, "lemonade-settings"))


def has_our_iron(evidence: Evidence) -> bool:
    """Tell whether the user's IRON folder is finished, with the compiler that is pinned now."""
    return text_if_any(evidence, "iron-pins") == pins().npu_compiler.identity


def has_users_own_iron(evidence: Evidence) -> bool:
    """Tell whether another Python environment, which is in use, has AMD's compiler."""
    ours = f"{evidence.user.home}/{paths.IRON_IN_HOME}/"
    return any(not path.startswith(ours) for path in listed_if_any(evidence, "iron"))
