"""Compares this copy of the tool with the one that root has on a machine."""

import re

from gemma3n_setup import __version__

FORCING = "--force-update"
# A program for `python -c`.
SHOW_VERSION = "import gemma3n_setup; print(gemma3n_setup.__version__)"


def why_not_downgrade(present: str) -> str:
    """Say why this copy must not replace one of that version, or return ""."""
    theirs, ours = ([*map(int, re.findall(r"\d{1,9}", one)[:3])] for one in (present, __version__))
    if theirs <= ours:
        return ""
    return (
        f"This machine has gemma3n-setup {present[:40]}, and this one is the older {__version__}."
        f" Use the gemma3n-setup on its PATH, or give {FORCING}."
    )
