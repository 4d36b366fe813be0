"""Finds the downloaded models that `undo --purge` offers to remove from the caller's folders."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.models import removing
from gemma3n_setup.profiles.loader import applied_or_named
from gemma3n_setup.profiles.models import HubName, catalogue, parse_name


@dataclass(frozen=True)
class Downloaded:
    name: str
    size: int
    remove: Callable[[], object]


def downloaded_models() -> Iterator[Downloaded]:
    """Yield the catalogue's and the profile's models, and FastFlowLM's Gemmas.

    Other tools share both folders, so no other model is ever offered.
    """
    names = [*catalogue().models]
    seen: set[Path] = set()
    with suppress(Failure):
        names.append(applied_or_named(None).model_name)
    for name in filter(None, names):
        with suppress(Failure):  # it is not here
            if isinstance(parsed := parse_name(name), HubName):
                removal = removing.plan_removal(parsed, served=[])
                if not seen.issuperset(removal.paths):
                    seen.update(removal.paths)
                    yield Downloaded(name, removal.size, partial(removing.remove, removal))
    for folder in sorted(paths.fastflowlm_base().glob("models/Gemma*-NPU2")):
        if not folder.is_symlink():
            size = sum(file.lstat().st_size for file in folder.rglob("*"))
            yield Downloaded(str(folder), size, partial(shutil.rmtree, folder))
