"""Defines what the user consented to, as it travels to root."""

import os

import msgspec

from gemma3n_setup.checks.goals import GEMMA3N, GOALS, Goal
from gemma3n_setup.checks.history import TaskFailure
from gemma3n_setup.checks.smoke_run import require_fitting
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.common import kit_layout, users
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.profiles.network import (
    PERSONAL,
    network_environment,
    with_callers_network,
    with_only_a_kit,
)
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.bootstrap.root_copy import GIVEN_KERNEL, TOOL
from gemma3n_setup.provision.local.reboot_choice import Reboot
from gemma3n_setup.provision.steps.kernel_request import KernelRequest


class FixRequest(msgspec.Struct):
    """Limits a run to some steps, as `doctor --fix` and `serve --install` do."""

    steps: list[str]
    quick: bool = False
    must_be_ready: bool = False
    # If not, the steps' success is the exit status, whatever else the doctor finds.
    ends_on_verdict: bool = True
    goal: str = GEMMA3N.id


class KitRequest(msgspec.Struct):
    """Names the offline kit that the user's half has checked."""

    folder: str
    # The SHA-256 of its manifest.
    fingerprint: str


class Request(msgspec.Struct, kw_only=True):
    user: str
    profile: Profile
    as_json: bool
    # How the user called the tool, for advice that can be pasted.
    called: str
    kernel: KernelRequest = KernelRequest()
    reboot: Reboot = Reboot.LATER
    fix: FixRequest | None = None
    # Proxy, certificate and hub variables, for root's environment.
    network: dict[str, str] = {}
    # The flags that the same request would need again, quoted for a shell.
    flags: str = ""
    # An optional step's failure earlier in this run. It is not tried again, even after a reboot.
    given_up: TaskFailure | None = None
    # The user has just agreed at a prompt to reboot, and so is there to unlock the disk.
    is_attended: bool = False
    # Root's copy of the tool may be replaced even by an older one.
    force_update: bool = False
    kit: KitRequest | None = None

    @property
    def goal(self) -> Goal:
        """Return what the closing report judges for."""
        return GOALS[self.fix.goal] if self.fix else GEMMA3N

    @property
    def may_replace_npu_kernel(self) -> bool:
        """Tell whether this run may choose another NPU kernel, if the smoke inference fails."""
        return not self.kernel.folder and (self.fix is None or "npu_kernel" in self.fix.steps)

    def with_network(self) -> "Request":
        """Return a copy with the caller's network settings, which sudo would drop."""
        profile = (with_only_a_kit if self.kit else with_callers_network)(self.profile)
        network = network_environment(profile)
        if self.kit:
            # Until root has its copy, it takes only wheels and an update's llama.cpp from here,
            # and holds each to its own pin.
            network[kit_layout.KIT_VARIABLE] = self.kit.folder
            network[kit_layout.WHEELS_VARIABLE] = f"{self.kit.folder}/{kit_layout.WHEELS}"
        if profile.model_name and users.subject(self.user).pw_uid == os.geteuid():
            network |= {name: os.environ[name] for name in PERSONAL if name in os.environ}
        return msgspec.structs.replace(self, profile=profile, network=network)


def kernel_request(kernel: Kernel | None, retry: bool, evidence: Evidence) -> KernelRequest:
    """Return the request for --npu-kernel and --retry.

    A given kernel travels with the tool, so that root opens no path of the user's.
    """
    if kernel is None:
        return KernelRequest(retry=retry)
    require_fitting(kernel, evidence)
    return KernelRequest(str(TOOL / GIVEN_KERNEL), kernel.sha256, retry)
