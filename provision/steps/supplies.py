"""Defines what a step may have to fetch, so that an offline kit can hold it beforehand."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gemma3n_setup.profiles.knowledge import PackageSet
from gemma3n_setup.provision.steps.context import Context

# A "package-file" is a download that apt then installs. The last two have no names of their own.
Kind = Literal[
    "packages", "download", "package-file", "model", "npu-model", "conda-forge", "npu-compiler"
]


@dataclass(frozen=True)
class Supply:
    kind: Kind
    names: tuple[str, ...] = ("",)
    # For packages, as `Context.installing` describes one.
    repository: dict[str, Any] = field(default_factory=dict)
    # Supplies that share this title are routes to the same end, and one of them is enough.
    route_to: str = ""
    # The step has a way out if this cannot be had.
    is_spare: bool = False


def packages(context: Context, wanted: PackageSet | None, *more: str) -> list[Supply]:
    """Return the supply for a set of packages, or none for an empty set."""
    if wanted is None or not wanted.packages:
        return []
    variables = context.installing("wanted", wanted, *more)
    return [Supply("packages", tuple(variables["wanted_packages"]), variables["wanted_repository"])]


def compiler(context: Context, route_to: str = "") -> list[Supply]:
    """Return AMD's compiler, and the venv module that a machine may not have had any use for."""
    venv = packages(context, PackageSet(context.distribution.venv))
    return [Supply("npu-compiler", route_to=route_to), *venv]
