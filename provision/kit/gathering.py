"""Puts each kind of supply in a kit."""

import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import assert_never

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.kit_layout import DOWNLOADS
from gemma3n_setup.inference.llama_cpp.runtime import conda_packages
from gemma3n_setup.module_utils.transactions import KEY_CHECKERS
from gemma3n_setup.profiles.downloads import Download
from gemma3n_setup.profiles.fetching import located
from gemma3n_setup.profiles.network import conda_channel
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.installers import fastflowlm, npu_model
from gemma3n_setup.provision.kit.apt_mirror import AptMirror
from gemma3n_setup.provision.kit.models import Models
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
    models: Models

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
                self.models.finish(*supply.names)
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
