"""Lists the add-ons that setup can install, and reads their names as people type them."""

from collections.abc import Iterable
from functools import cache

from gemma3n_setup.common.text import nearest
from gemma3n_setup.profiles.knowledge import HERE, Record, load


class AddOn(Record, frozen=True):
    title: str
    # The NPUs that can run it.
    architectures: list[str]
    licence: str
    # What has run in place of the real thing.
    tested: str
    instead: str = ""
    # Other add-ons, which come with it.
    needs: list[str] = []


@cache
def add_ons() -> dict[str, AddOn]:
    """Return every add-on by its name, each after those that it needs."""
    return load(HERE / "add_ons.toml", dict[str, AddOn])


def tidied_names(typed: Iterable[str]) -> tuple[str, ...]:
    """Return the add-ons that these words name, in order. Raise ValueError for an unknown one."""
    names = {name.strip().lower() for word in typed for name in word.split(",")}
    if unknown := sorted(names - add_ons().keys()):
        raise ValueError(
            f"there is no add-on {unknown[0][:100]!r}. Did you mean"
            f" {nearest(unknown[0], add_ons())}? Choose from {', '.join(add_ons())}"
        )
    return tuple(name for name in add_ons() if name in names)


def with_those_needed(names: Iterable[str]) -> tuple[str, ...]:
    """Return these add-ons and those that they need, in order."""
    return tidied_names(one for name in names for one in (name, *add_ons()[name].needs))
