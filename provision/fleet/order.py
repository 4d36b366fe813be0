"""Puts hosts in the order in which people look for them."""

import re
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def natural(name: str) -> tuple[list[tuple[int, str]], str]:
    """Return a sort key that puts ws-2 before ws-10."""
    pieces = re.split(r"0*([0-9]+)", name)
    # A number is compared by its length and then its digits, so that any length will do.
    return [(len(one) if index % 2 else 0, one) for index, one in enumerate(pieces)], name


def by_name(hosts: Mapping[str, T]) -> dict[str, T]:
    return {name: hosts[name] for name in sorted(hosts, key=natural)}
