"""Copies models from the caller's cache into a kit, while the rest is being gathered."""

from dataclasses import dataclass, field
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.hashing import sha256_of
from gemma3n_setup.common.kit_layout import MODELS
from gemma3n_setup.inference.models import from_kit
from gemma3n_setup.profiles.models import HubName, hub_name
from gemma3n_setup.provision.kit.shelf import Shelf


@dataclass
class Models:
    shelf: Shelf
    # Of one thread, since a model and its encoder may name the same file.
    background: ThreadPool
    begun: dict[str, "AsyncResult[None]"] = field(default_factory=dict)

    def begin(self, text: str) -> None:
        self.begun[text] = self.background.apply_async(self._add, [text])

    def finish(self, text: str) -> None:
        self.begun[text].get()

    def _add(self, text: str) -> None:
        name = hub_name(text)
        if name is None or not (files := from_kit.files_of(name)):
            raise Failure(f"{text} is not in the cache of the hub's models.")
        for file in files:
            self._add_file(name, file)
        if ref := from_kit.ref_for(name, from_kit.place_of(files[0])):
            self.shelf.write(MODELS / ref[0], ref[1])

    def _add_file(self, name: HubName, file: Path) -> None:
        place = MODELS / from_kit.place_of(file)
        target = self.shelf.folder / place
        if str(place) in self.shelf.files:
            return
        # The hub's cache names a large file by its SHA-256.
        sha256 = from_kit.pin_of(name, file) or file.resolve().name
        if not (target.exists() and sha256_of(target) == sha256):
            sha256 = from_kit.copy_checked(name, file, target)
        self.shelf.add(target, sha256)
