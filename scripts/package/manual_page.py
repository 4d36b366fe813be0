"""Writes the manual page, in roff, from the commands' own help."""

import re
from collections.abc import Iterator
from typing import Any

from gemma3n_setup import __version__
from gemma3n_setup.cli.application import EXIT_STATUSES
from scripts.generated.interface import commands

FILES = {
    "/usr/lib/gemma3n-setup": "The tool and its Python libraries.",
    "/usr/share/doc/gemma3n-setup": "The whole manual, and the recipes for a first boot.",
    "/opt/gemma3n-setup": "What setup installs beside the system's packages.",
    "/var/lib/gemma3n-setup": "What setup has changed, which undo reads.",
    "/var/log/gemma3n-setup": "Setup's logs.",
}


def manual_page(date: str) -> str:
    (name, top), *below = commands()
    lines = [
        f'.TH {name.upper()} 1 {date} "{name} {__version__}"',
        # Flags and paths must stay whole.
        ".nh",
        ".ad l",
        ".SH NAME",
        f"{name} \\- set up and check the NPU and iGPU of a Ryzen AI machine",
        ".SH SYNOPSIS",
        f".B {escaped(name)}",
        r"\fICOMMAND\fR [\fIOPTIONS\fR]",
        ".SH DESCRIPTION",
        *_help_of(top),
        ".SH COMMANDS",
    ]
    for name, command in below:
        usage = " ".join([name, *command.collect_usage_pieces(_context(command))])
        lines += [f".SS {escaped(usage)}", *_help_of(command)]
    lines += ['.SH "EXIT STATUS"', escaped(EXIT_STATUSES.partition(": ")[2]), ".SH FILES"]
    for path, holds in FILES.items():
        lines += [".TP", f".I {escaped(path)}", escaped(holds)]
    return "".join(f"{line}\n" for line in lines)


def escaped(text: str) -> str:
    """Return text as one line that roff prints as it stands."""
    line = " ".join(text.split()).replace("\\", r"\e")
    for sign, written in (("-", r"\-"), ('"', r"\(dq"), ("'", r"\(aq"), ("`", r"\(ga")):
        line = line.replace(sign, written)
    line = re.sub(r"[^ -~]", lambda other: rf"\[u{ord(other[0]):04X}]", line)
    return rf"\&{line}" if line.startswith(".") else line


def _context(command: Any) -> Any:
    return command.context_class(command)


def _help_of(command: Any) -> Iterator[str]:
    for paragraph in (command.help or command.short_help).split("\n\n"):
        yield from (".PP", escaped(paragraph))
    for parameter in command.params:
        if record := parameter.get_help_record(_context(command)):
            yield from (".TP", f".B {escaped(record[0])}", escaped(record[1]) or r"\&")
    if examples := re.findall(r"(?m)^  (gemma3n-setup .*)", command.epilog or ""):
        yield from (".PP", "Examples:", ".RS")
        for example in examples:
            yield from (escaped(example), ".br")
        yield ".RE"
