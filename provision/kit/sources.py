"""Writes apt's sources for the distribution's own suites in root's copy of a kit."""

from itertools import product
from pathlib import Path

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.common.kit_layout import REPOSITORIES, ROOTS_COPY
from gemma3n_setup.module_utils.apt_private import source_text
from gemma3n_setup.profiles.archives import archives, suites_of
from gemma3n_setup.profiles.knowledge import distributions
from gemma3n_setup.provision.kit.manifest import Manifest


def distributions_sources(manifest: Manifest, copy: Path = ROOTS_COPY) -> str:
    """Return a source for each suite that the kit has. The machine's own keyring must sign it."""
    base = next((one for one in distributions() if one.name == manifest.release), None)
    if base is None or base.id not in archives():
        raise BadInput(f"This gemma3n-setup has no kits for {manifest.release[:100]}.")
    folders = {name.rpartition("/")[0] for name in manifest.files}
    suites, keyring = suites_of(base), Path(archives()[base.id].keyring)
    # Suites that came from one address share a folder.
    roots = dict.fromkeys(f"{REPOSITORIES}/{suite.repository}" for suite in suites)
    text = ""
    for suite, root in product(suites, roots):
        lists = f"{root}/dists/{suite.name}"
        if held := [one for one in suite.components if f"{lists}/{one}/binary-amd64" in folders]:
            text += source_text(f"file:{copy / root}", suite.name, held, keyring)
    return text
