"""Reads the caller's pip.conf files. The package's environment, and uv's, have no pip to ask.

Source: pip 25.1, `iter_config_files` and `OVERRIDE_ORDER` in pip/_internal/configuration.py.
"""

import configparser
import os
import sys
from contextlib import suppress
from pathlib import Path


def pip_setting(option: str) -> str:
    """Return the value that pip takes for an option in [global], or "" if none is set."""
    value = ""
    for path in _files_by_rising_rank():
        parser = configparser.RawConfigParser()
        # A damaged file stops pip too, which then says what is wrong with it.
        with suppress(configparser.Error, UnicodeError):
            parser.read(path)
            for name, text in parser.items("global"):
                if name.replace("_", "-").removeprefix("--") == option:
                    value = text
    return value


def _files_by_rising_rank() -> list[Path]:
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    folders = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
    if not os.path.exists(chosen):  # noqa: PTH110 (to Path, "" is the working folder)
        own = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        folders += [Path(os.path.expanduser(name)) for name in ("~/.pip", f"{own}/pip")]  # noqa: PTH111 (it never raises)
    files = [folder / "pip.conf" for folder in (*folders, Path(sys.prefix))]
    return [*files, Path(chosen)] if chosen else files
