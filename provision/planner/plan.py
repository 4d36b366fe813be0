"""A plan as data. Its JSON is a public contract."""

from typing import Any, Literal

import msgspec

State = Literal["needed", "pending-reboot", "pending-login", "manual"]


class Step(msgspec.Struct, kw_only=True):
    id: str
    role: str | None
    state: State = "needed"
    summary: str
    reason: str
    reboot: bool = False
    # What it does, if anything, cannot be known until an earlier step has run.
    decided_afterwards: bool = False
    # The role's own variables.
    variables: dict[str, Any] = {}


class Plan(msgspec.Struct, kw_only=True):
    schema: int = 1
    profile: str
    synthetic: bool = False
    steps: list[Step] = []
    notes: list[str] = []
    # Why setup will not touch this machine.
    refusal: str | None = None

    def having(self, state: State) -> list[Step]:
        return [step for step in self.steps if step.state == state]


class KernelRequest(msgspec.Struct, frozen=True):
    """What the command line said about the NPU kernel."""

    folder: str = ""
    sha256: str = ""
    retry: bool = False
