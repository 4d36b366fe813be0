"""One record for each cause. The doctor, the planner and the docs all read them."""

from functools import cache
from typing import Literal

from gemma3n_setup.profiles.knowledge import HERE, Record, load


class Remedy(Record, frozen=True):
    """In commands, $user stands for the user's name."""

    summary: str
    commands: list[str] = []
    then: Literal["login", "reboot"] | None = None


class Cause(Record, frozen=True):
    title: str
    explanation: str
    # By "id-version" or id, as in os-release, with "any" for the rest.
    remedies: dict[str, Remedy]
    # The step of setup that mends it.
    step: str | None = None
    # How to see that the fix worked.
    confirm: str = "gemma3n-setup doctor"


@cache
def causes() -> dict[str, Cause]:
    files = sorted((HERE / "cause_records").glob("*.toml"))
    return {name: cause for file in files for name, cause in load(file, dict[str, Cause]).items()}
