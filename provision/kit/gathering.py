"""Puts each kind of supply in a kit."""

import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import assert_never

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.hashing import sha256_of
from gemma3n_setup.common.kit_layout import DOWNLOADS, MODELS
from gemma3n_setup.inference.llama_cpp.runtime import conda_packages
from gemma3n_setup.inference.models import from_kit
from gemma3n_setup.module_utils.transactions import KEY_CHECKERS
from gemma3n_setup.profiles.downloads import Download
from gemma3n_setup.profiles.fetching import located
from gemma3n_setup.profiles.models import HubName, hub_name
from gemma3n_setup.profiles.network import conda_channel
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.installers import fastflowlm, npu_model
from gemma3n_setup.provision.kit.apt_mirror import AptMirror
from gemma3n_setup.provision.kit.shelf import Shelf
from gemma3n_setup.provision.kit.wheels import Wheels
from gemma3n_setup.provision.steps.supplies import Supply

MODEL_TABLES = ("model_list.json", "model_info.json")


@dataclass(frozen=True)
class Gatherer:
    shelf: Shelf
    work: Path
    profile: Profile
    apt: AptMirror
    wheels: Wheels
    # Puts a named model in the caller's own cache, if it is not there, and asks about its terms.
    obtain_model: Callable[[str], object]

    def add(self, supply: Supply) -> None:
        match supply.kind:
            case "packages":
                if supply.repository.get("key_url"):
                    self.apt.add_packages(KEY_CHECKERS.names, {})
                self.apt.add_packages(supply.names, supply.repository)
            case "download":
                self._fetch([located(name, self.profile.downloads) for name in supply.names])
            case "package-file":
                self._add_package_file(*supply.names)
            case "conda-forge":
                self._fetch(conda_packages(conda_channel(self.profile)))
            case "npu-compiler":
                self.wheels.add_compiler(self.profile.npu_kernel.wheels)
            case "model":
                self._add_model(*supply.names)
            case "npu-model":
                self._add_npu_model(*supply.names)
            case _:
                assert_never(supply.kind)

    def _fetch(self, downloads: list[Download]) -> None:
        if odd := [one.name for one in downloads if ".." in one.name.split("/")]:
            raise Failure(f"{odd[0]} cannot be a file of a kit.")
        self.shelf.fetch((f"{DOWNLOADS}/{one.name}", one) for one in downloads)

    def _pinned_file(self, name: str) -> Path:
        self._fetch([located(name, self.profile.downloads)])
        return self.shelf.folder / DOWNLOADS / name

    def _add_package_file(self, name: str) -> None:
        as_deb = self.work / f"{name}.deb"  # apt knows a package file by its ending
        as_deb.write_bytes(self._pinned_file(name).read_bytes())
        self.apt.add_packages([str(as_deb)], {})

    def _add_model(self, text: str) -> None:
        self.obtain_model(text)
        name = hub_name(text)
        if name is None or not (files := from_kit.files_of(name)):
            raise Failure(f"{text} is not in the cache of the hub's models.")
        for file in files:
            self._add_model_file(name, file)
        if ref := from_kit.ref_for(name, from_kit.place_of(files[0])):
            self.shelf.write(MODELS / ref[0], ref[1])

    def _add_model_file(self, name: HubName, file: Path) -> None:
        place = MODELS / from_kit.place_of(file)
        target = self.shelf.folder / place
        if str(place) in self.shelf.files:
            return
        # The hub's cache names a large file by its SHA-256.
        sha256 = from_kit.pin_of(name, file) or file.resolve().name
        if not (target.exists() and sha256_of(target) == sha256):
            sha256 = from_kit.copy_checked(name, file, target)
        self.shelf.add(target, sha256)

    def _add_npu_model(self, tag: str) -> None:
        """Fetch a model of FastFlowLM's by the hashes in the pinned release."""
        try:
            with tarfile.open(self._pinned_file(fastflowlm.DOWNLOAD)) as release:
                for member in release:
                    name = str(PurePosixPath(member.name))
                    if name in MODEL_TABLES and (table := release.extractfile(member)):
                        (self.work / name).write_bytes(table.read())
        except (tarfile.TarError, zlib.error, EOFError) as error:
            raise Failure(f"FastFlowLM's archive cannot be unpacked: {error}.") from error
        self._fetch(npu_model.downloads_of(tag, self.work))
