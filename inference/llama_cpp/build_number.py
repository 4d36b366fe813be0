"""Tells which build of llama.cpp a program is, since builds differ in the memory that they take."""

import re
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.inference.llama_cpp.launcher import command_for
from gemma3n_setup.inference.llama_cpp.llama_server import LIST_SECONDS, environment

UNKNOWN = 0
PINNED_FOLDER = re.compile(r"llama\.cpp-(\d+)-[0-9a-f]{8}")
# It was "9222 (commit)", and is "0.7.0 (build 11669, commit ...)".
STATED = re.compile(r"^(\d+) \(|\(build (\d+)")


def version_of(program: Path) -> str:
    """Return what the program calls its version."""
    done = process.run([*command_for(program), "--version"], LIST_SECONDS, env=environment())
    lines = (done.stdout + done.stderr).splitlines()
    found = (line.removeprefix("version:") for line in lines if line.startswith("version:"))
    return next(found, "unknown").strip()[:100]


def build_number(program: Path) -> int:
    """Return its number, or UNKNOWN. Ours go by their folder: conda-forge's calls itself 1."""
    if pinned := PINNED_FOLDER.fullmatch(program.parent.parent.name):
        return int(pinned[1])
    stated = STATED.search(version_of(program))
    return int(stated[1] or stated[2]) if stated else UNKNOWN
