"""Describes the archives of the distributions that use apt."""

from functools import cache
from string import Template
from typing import NamedTuple

from gemma3n_setup.profiles.knowledge import HERE, Distribution, Record, load, repositories


class Archive(Record, frozen=True):
    keyring: str
    keyring_package: str
    components: list[str]
    suites: dict[str, list[str]]

    @property
    def main_label(self) -> str:
        return next(iter(self.suites))


class Suite(NamedTuple):
    # The name of its folder in a kit.
    repository: str
    # Of the mirror that has it.
    label: str
    name: str
    components: list[str]


@cache
def archives() -> dict[str, Archive]:
    """Return each archive by its distribution's id."""
    return load(HERE / "archives.toml", dict[str, Archive])


def suites_of(distribution: Distribution) -> list[Suite]:
    """Return the suites that the distribution's own key signs, its backports among them."""
    archive = archives()[distribution.id]
    own = [
        Suite(label.lower(), label, name, archive.components)
        for label, names in archive.suites.items()
        for name in names
    ]
    backports = [
        Suite(name, one.origin, one.suite, one.components)
        for name, one in repositories().items()
        if one.origin == archive.main_label
    ]
    return [
        suite._replace(name=Template(suite.name).substitute(codename=distribution.codename))
        for suite in (*own, *backports)
    ]
