"""Lists what is read of root's copy of the tool."""

from gemma3n_setup.checks.collect.readers import Command, Files, Listing, Source
from gemma3n_setup.common import paths
from gemma3n_setup.common.versions import SHOW_VERSION


def copy_sources() -> dict[str, Source]:
    return {
        "tool-digest": Files([str(paths.TOOL_DIGEST)]),
        "tool-starts": Command([str(paths.INSTALLED_PYTHON), "-IBc", SHOW_VERSION]),
        "update-unfinished": Listing([str(paths.UPDATE_UNFINISHED)]),
    }
