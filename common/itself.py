"""Starting this very copy of the tool in a new Python."""

import sys
from pathlib import Path

PACKAGES = Path(__file__).absolute().parents[2]
# The folder is appended, and after start-up, so that no file in a clone can shadow a library or
# run as sitecustomize.
_START = (
    "import sys; sys.path.append(sys.argv.pop(1)); sys.argv[0] = sys.argv.pop(1);"
    " from gemma3n_setup.cli.main import main; main()"
)


def own_command(python: str | Path = sys.executable, called: str = "gemma3n-setup") -> list[str]:
    """Compiled modules go to the launcher's cache, or nowhere, and never into a clone."""
    bytecode = f"-Xpycache_prefix={sys.pycache_prefix}" if sys.pycache_prefix else "-B"
    return [str(python), "-I", bytecode, "-c", _START, str(PACKAGES), called]
