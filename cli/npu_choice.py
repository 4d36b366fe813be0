"""Decides whether `serve` and `chat` run FastFlowLM on the NPU, and says which model that means."""

from gemma3n_setup.cli import terminal
from gemma3n_setup.common import users
from gemma3n_setup.inference.deployment import Deployment
from gemma3n_setup.inference.fastflowlm import installation
from gemma3n_setup.inference.fastflowlm.installation import Installation
from gemma3n_setup.inference.speed.device_choice import choose_device
from gemma3n_setup.profiles.profile import Profile, ServiceChoice


def as_asked(command: str, profile: Profile, tag: str | None) -> Installation:
    """Return FastFlowLM for --device npu, or say what it lacks."""
    users.refuse_sudo(command)
    found = installation.require(profile, tag or "")
    terminal.tell(f"FastFlowLM has no Gemma 3n, so the NPU runs {found.model}.", "dim")
    return found


def if_better(here: Deployment, service: ServiceChoice) -> Installation | None:
    """Return FastFlowLM if --device auto chooses the NPU, and say why either way."""
    found = None if service.why_not_npu else installation.find(here.profile)
    if found is None:
        why = service.why_not_npu or "FastFlowLM and its model are not installed"
        terminal.tell(f"Using the iGPU, since {why}.", "dim")
        return None
    choice = choose_device(
        here.platform, here.weights, found.model, here.is_on_battery, found.version
    )
    terminal.tell(choice.reason, "dim")
    return found if choice.device == "npu" else None
