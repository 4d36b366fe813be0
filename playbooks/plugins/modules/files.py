"""Writes files, links and marked blocks, and records what was there first."""

import re
from pathlib import Path
from typing import Any

from ..module_utils.entry import run_module
from ..module_utils.host import note_reboot_needed
from ..module_utils.journal import Content, Journal, Link, content_of
from ..module_utils.refresh import REFRESHES, run_owed

DOCUMENTATION = """
module: files
short_description: Write files so that undo can restore them
description:
  - Each file is replaced atomically, after the journal has its former content.
  - A refresh that an interrupted run still owes is done as well.
author: The gemma3n-setup developers
options:
  files:
    description: Where a file is given nothing but its path, or empty text, setup's part is removed.
    type: list
    elements: dict
    required: true
    suboptions:
      path: {description: Missing folders are made., type: path, required: true}
      content: {description: The whole file., type: str}
      source: {description: A file on the host to copy., type: str}
      link: {description: The target of a symbolic link., type: str}
      block: {description: Lines to keep between markers in someone else's file., type: str}
      executable: {description: Anyone may run a new file., type: bool, default: false}
  refresh:
    description: What to reload or rebuild after a change.
    type: list
    elements: str
    choices: [systemd, udev, libraries, initramfs, npu-initramfs, grub]
  reboot_marker: {description: Note under this name that a change needs a reboot., type: str}
"""

EXAMPLES = """
- name: Tell the loader about a folder
  gemma3n.setup.files:
    files:
      - {path: /etc/ld.so.conf.d/example.conf, content: /opt/example/lib}
    refresh: [libraries]
"""

FILE = {
    "path": {"type": "path", "required": True},
    "executable": {"type": "bool", "default": False},
    **{key: {"type": "str"} for key in ("content", "source", "link", "block")},
}
ARGUMENTS = {
    "files": {"type": "list", "elements": "dict", "options": FILE, "required": True},
    "refresh": {"type": "list", "elements": "str", "choices": list(REFRESHES), "default": []},
    "reboot_marker": {"type": "str", "default": ""},
}
BEGIN, END = b"# BEGIN gemma3n-setup\n", b"# END gemma3n-setup\n"


def with_block(current: bytes, block: str) -> tuple[bytes, bytes]:
    """Return a file's content with our marked block set to `block`, and without any block."""
    ours = re.compile(rb"(?ms)^# BEGIN gemma3n-setup\r?\n.*?^# END gemma3n-setup\r?$\n?")
    theirs = ours.sub(b"", current)
    marked = BEGIN + block.encode() + b"\n" + END if block else b""
    if ours.search(current):
        return ours.sub(lambda _: marked, current), theirs
    line_end = b"\n" if marked and theirs and not theirs.endswith(b"\n") else b""
    return theirs + line_end + marked, theirs


def work(given: dict[str, Any], journal: Journal) -> None:
    for file in given["files"]:
        path, theirs = Path(file["path"]), None
        content: Content = Link(file["link"]) if file["link"] else (file["content"] or "").encode()
        if file["source"]:
            content = Path(file["source"]).read_bytes()
        if file["block"] is not None:
            path = path.resolve()
            content, theirs = with_block(path.read_bytes() if path.exists() else b"", file["block"])
            theirs = theirs if path.exists() else None
        if content == b"" and theirs is None:
            content = None
        if given["reboot_marker"] and content != content_of(path) and not journal.check_mode:
            note_reboot_needed(given["reboot_marker"])
        mode = 0o755 if file.get("executable") else 0o644
        journal.write(path, content, mode=mode, refresh=given["refresh"], owners_part=theirs)
    run_owed(journal)


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
