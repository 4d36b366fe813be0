"""Defines the record that holds all that setup knows about one kind of step."""

from collections.abc import Callable
from dataclasses import dataclass

from gemma3n_setup.provision.steps.context import Context
from gemma3n_setup.provision.steps.step import PlannedDownload, Step
from gemma3n_setup.provision.steps.supplies import Supply

Condition = Callable[[Context], bool]


@dataclass(frozen=True)
class Packages:
    """Names the role variables PREFIX_packages and PREFIX_repository, for preflight to read."""

    prefix: str
    # The role also upgrades those that are installed already.
    upgrade: bool = False


@dataclass(frozen=True, kw_only=True)
class StepKind:
    """Describes a step to selection, preflight, the plan's totals and the generated tasks."""

    # This is also the step's tag, and the `step` of the causes that it mends.
    id: str
    role: str
    # Decides the step for one machine, or returns None if there is nothing to do.
    plan: Callable[[Context], Step | None]
    # A run that is limited to this step takes these too, and their companions in turn.
    companions: tuple[str, ...] = ()
    # These go with this step even if the user skips them, since it is unsafe alone.
    never_without: tuple[str, ...] = ()
    # Where this holds, the step can only remove something, so it needs no companions.
    is_turned_off: Condition = lambda _: False
    # The step is left out on a machine where any of these does not hold.
    needs: tuple[Condition, ...] = ()
    # The inference works without it. It runs last and alone, so its failure stops nothing else.
    optional: bool = False
    # Half applied, the step can look done, so it is repeated after an interrupted run. A step
    # that leaves its evidence last does not need this.
    repeatable: bool = True
    # An interrupted step is repeated only while this holds.
    is_safe_to_repeat: Condition = lambda _: True
    # Preflight checks and downloads these, before any step changes the machine.
    packages: tuple[Packages, ...] = ()
    # Lists what the step fetches itself, once it has been decided.
    downloads: Callable[[Context, Step], list[PlannedDownload]] = lambda _context, _step: []
    # Lists all that it may fetch under this profile, in any round and whatever is installed, for
    # an offline kit. Without this, a kit holds the `packages` and `downloads` of the planned step.
    supplies: Callable[[Context], list[Supply]] | None = None
    # Gives the free space under /opt that preflight must find for it.
    opt_bytes: Callable[[], int] = lambda: 0
    # It only adds files of setup's own, so it runs before the steps that change the system.
    runs_first: bool = False
    # The user's open sessions do not get what it sets.
    needs_login: bool = False
