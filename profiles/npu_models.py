"""Names the Gemma models that FastFlowLM runs, and chooses among them. It has no Gemma 3n."""

import re
from collections.abc import Collection
from typing import NamedTuple

TAG = re.compile(r"[a-z0-9][\w.-]{0,60}:[\w.-]{1,40}", re.ASCII)
APACHE, GEMMA_TERMS = "Apache-2.0", "the Gemma Terms of Use"


class NpuModel(NamedTuple):
    size: int
    licence: str
    # What it takes besides text.
    senses: frozenset[str] = frozenset()


# The first is the default, as Gemma 3n E2B's successor. The sizes are for the plan alone.
# Source: ROCm/FastFlowLM, src/model_list.json at 8b8399c.
KNOWN = {
    "gemma4-it:e2b": NpuModel(6_000_000_000, APACHE, frozenset({"vision", "audio"})),
    "gemma4-it:e4b": NpuModel(9_100_000_000, APACHE, frozenset({"vision", "audio"})),
    "gemma3:4b": NpuModel(4_500_000_000, GEMMA_TERMS, frozenset({"vision"})),
    "gemma3:1b": NpuModel(1_200_000_000, GEMMA_TERMS),
}


def chosen_tag(wanted: str, installed: Collection[str]) -> str:
    """Return the tag that was asked for, or else a Gemma that is installed, or else the default."""
    return wanted or next((tag for tag in KNOWN if tag in installed), next(iter(KNOWN)))


def senses_of(tag: str) -> frozenset[str]:
    """Return which of "vision" and "audio" a model is known to take."""
    return KNOWN[tag].senses if tag in KNOWN else frozenset()
