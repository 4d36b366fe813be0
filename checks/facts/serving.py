"""Describes the model and the service that setup has installed, and those of a profile."""

import shlex
from typing import NamedTuple

from gemma3n_setup.checks.facts.evidence import assignments, listed, output, text_if_any
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.common import paths
from gemma3n_setup.profiles.profile import Profile

# Words in the status that serve gives to systemd.
FALLEN_BACK, ON_NPU = "FALLEN BACK TO THE CPU", "through FastFlowLM"


class Unit(NamedTuple):
    arguments: list[str]
    memlock: str
    state: str
    # What serve told systemd when it was ready.
    status: str
    # Earlier releases wrote a unit that was not.
    is_confined: bool = True


def _stored(evidence: Evidence, source: str) -> dict[str, str]:
    return assignments(text_if_any(evidence, source))


def model_owner(evidence: Evidence, profile: Profile) -> str | None:
    """Return the user whose cache holds the profile's model, if setup has fetched it."""
    record, encoder = _stored(evidence, "model-record"), profile.encoder_name
    if (record.get("model"), record.get("mmproj")) != (profile.model_name, encoder):
        return None
    links = [paths.MODEL_LINK, *([paths.MMPROJ_LINK] if encoder else [])]
    return record.get("user") if {*map(str, links)} <= {*listed(evidence, "model-links")} else None


def serve_arguments(profile: Profile) -> list[str]:
    files = {"model": paths.MODEL_LINK, "mmproj": profile.encoder_name and paths.MMPROJ_LINK}
    given = {
        **({"model": profile.fastflowlm.model} if profile.serves_on_npu else files),
        "device": "" if profile.service.device == "igpu" else profile.service.device,
        "host": profile.service.host,
        "port": profile.service.port,
        "context": profile.service.context,
        "api-key-file": profile.service.api_key_file,
        "llama-server": profile.llama_server,
    }
    switches = {"--embeddings": profile.service.embeddings, "--metrics": profile.service.metrics}
    return [
        *(f"--{flag}={value}" for flag, value in given.items() if value),
        *(switch for switch, is_on in switches.items() if is_on),
        *(["--", *profile.service.flags] if profile.service.flags else []),
    ]


def unit(evidence: Evidence) -> Unit | None:
    stored = _stored(evidence, "service-unit")
    if not stored:
        return None
    words = shlex.split(stored["ExecStart"].replace("%%", "%").replace("$$", "$"))
    shown = assignments(output(evidence, "service-state").stdout)
    return Unit(
        arguments=words[words.index("serve") + 1 :],
        memlock=stored["LimitMEMLOCK"],
        state=shown.get("ActiveState", "unknown"),
        status=shown.get("StatusText", ""),
        is_confined=stored.get("ProtectSystem") == "strict",
    )
