"""Gives root its own checked copy of the request's kit, for as long as setup needs one."""

import shutil
from contextlib import suppress
from pathlib import Path

from gemma3n_setup.common.errors import Failure, message_of
from gemma3n_setup.common.hashing import copy_and_hash
from gemma3n_setup.common.kit_layout import ROOTS_COPY
from gemma3n_setup.provision.kit.intake import Intake
from gemma3n_setup.provision.kit.manifest import Kit, open_kit
from gemma3n_setup.provision.kit.sources import distributions_sources
from gemma3n_setup.provision.local.outcome import Ending
from gemma3n_setup.provision.local.request import KitRequest, Request


def take_kit(wanted: KitRequest, copy: Path = ROOTS_COPY) -> None:
    """Copy what root lacks of the kit. After a reboot that is nothing, so the stick may be gone."""
    kit = _same_kit(wanted, copy)
    intake = Intake({name: (one.size, one.sha256) for name, one in kit.supplies.items()}, copy)
    for name in intake.begin(kit.content, distributions_sources(kit.manifest, copy)):
        try:
            size = kit.supplies[name].size
            sha256 = copy_and_hash(Path(wanted.folder, name), intake.arriving(), size)
        except OSError as error:
            raise Failure(
                f"Root cannot copy the kit. {message_of(error)} {_again(wanted)}"
            ) from error
        intake.accept(name, sha256)


def _same_kit(wanted: KitRequest, copy: Path) -> Kit:
    for folder in (copy, Path(wanted.folder)):
        with suppress(Failure, OSError):
            if (kit := open_kit(folder)).fingerprint == wanted.fingerprint:
                return kit
    raise Failure(f"The kit is gone, has changed, or root cannot read it. {_again(wanted)}")


def _again(wanted: KitRequest) -> str:
    return f"Put it back in {wanted.folder}, or on a local disk, and run setup --kit again."


def release_kit(request: Request, ending: Ending) -> None:
    """Free the copy's space, once no step is left that could need it."""
    if request.kit and ending.is_complete:
        shutil.rmtree(ROOTS_COPY, ignore_errors=True)
