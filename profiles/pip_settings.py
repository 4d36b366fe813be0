"""Reads the caller's pip.conf files. The package's environment, and uv's, have no pip to ask.

Source: pip 25.1, `iter_config_files` and `OVERRIDE_ORDER` in pip/_internal/configuration.py.
"""

import configparser
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

NETWORK_OPTIONS = (
    *("index-url", "extra-index-url", "no-index", "find-links", "keyring-provider"),
    *("trusted-host", "cert", "client-cert", "proxy", "retries", "timeout"),
)


def pip_setting(option: str) -> str:
    """Return the value that pip takes for an option in [global], or "" if none is set."""
    return _section("global", os.environ).get(option, "")


def as_for_install(environ: Mapping[str, str]) -> dict[str, str]:
    """Add variables that make `pip download` reach the index as `pip install` would.

    A mirror's instructions often put its settings in [install], which no other command reads.
    """
    variables = {
        f"PIP_{option.upper().replace('-', '_')}": value
        for option, value in _section("install", environ).items()
        if option in NETWORK_OPTIONS
    }
    return {**variables, **environ}


def _section(title: str, environ: Mapping[str, str]) -> dict[str, str]:
    values = {}
    for path in _files_by_rising_rank(environ):
        parser = configparser.RawConfigParser()
        # A damaged file stops pip too, which then says what is wrong with it.
        with suppress(configparser.Error, UnicodeError):
            parser.read(path)
            for name, text in parser.items(title):
                values[name.replace("_", "-").removeprefix("--")] = text
    return values


def _files_by_rising_rank(environ: Mapping[str, str]) -> list[Path]:
    chosen = environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    shared = (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    folders = [*(Path(folder, "pip") for folder in shared), Path("/etc")]
    if not os.path.exists(chosen):  # noqa: PTH110 (to Path, "" is the working folder)
        home = environ.get("HOME") or os.path.expanduser("~")  # noqa: PTH111 (it never raises)
        own = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
        folders += [Path(home, ".pip"), Path(own, "pip")]
    files = [folder / "pip.conf" for folder in (*folders, Path(sys.prefix))]
    return [*files, Path(chosen)] if chosen else files
