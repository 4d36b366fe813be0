"""Names the parts of an offline kit, and the variables that make a run use one."""

import os
from pathlib import Path

from gemma3n_setup.common import paths
from gemma3n_setup.module_utils.apt_kit import KIT_VARIABLE, REPOSITORIES

__all__ = ["KIT_VARIABLE", "REPOSITORIES"]

MANIFEST, LAUNCHER, TOOL = "kit.json", "gemma3n-setup", "src"
WHEELS, DOWNLOADS, COMPILER, MODELS = "wheels", "downloads", "compiler", "models"
# What setup reads. The tool itself reaches root and a fleet's hosts as it always does.
SUPPLY_FOLDERS = (REPOSITORIES, WHEELS, DOWNLOADS, COMPILER, MODELS)
# Root's own copy. Nobody else can change it after it was checked, and it outlasts a reboot.
ROOTS_COPY = paths.INSTALLED / "kit"
# Names a kit's folder of wheels. That need not be trusted, since each wheel is held to the lock.
WHEELS_VARIABLE = "GEMMA3N_WHEELS"


def kit_in_use() -> Path | None:
    """Return the kit that takes the network's place in this run, if there is one."""
    return Path(os.environ[KIT_VARIABLE]) if os.environ.get(KIT_VARIABLE) else None


def wheels_for(wheels: Path, python: str) -> Path:
    """Return the folder with the libraries for one version of Python, such as "3.13"."""
    return wheels / f"python{python}"
