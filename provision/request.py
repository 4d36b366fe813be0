"""What the user consented to, as it travels to root."""

import msgspec

from gemma3n_setup.checks.facts import npu
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.common.users import User
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.profiles.network import network_environment
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.planner.plan import KernelRequest
from gemma3n_setup.provision.root_copy import GIVEN_KERNEL, TOOL


class Request(msgspec.Struct, kw_only=True):
    user: str
    profile: Profile
    # Proxy and certificate variables, for the pip that builds root's environment.
    network: dict[str, str]
    kernel: KernelRequest
    as_json: bool
    # How the user called the tool, for advice that can be pasted.
    called: str


def request_for(
    user: User, profile: Profile, kernel: KernelRequest, as_json: bool, called: str
) -> Request:
    network = network_environment(profile)
    return Request(
        user=user.pw_name,
        profile=profile,
        network=network,
        kernel=kernel,
        as_json=as_json,
        called=called,
    )


def kernel_request(kernel: Kernel | None, retry: bool, evidence: Evidence) -> KernelRequest:
    """A given kernel travels with the tool, so that root opens no path of the user's."""
    if kernel is None:
        return KernelRequest(retry=retry)
    if device := npu.find(evidence):
        kernel.require_architecture(device.chip.architecture)
    return KernelRequest(str(TOOL / GIVEN_KERNEL), kernel.sha256)
