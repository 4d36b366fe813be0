"""Records in the journal a folder that a user is about to get in their own home."""

import pwd
from pathlib import Path
from typing import Any

from ..module_utils.entry import run_module
from ..module_utils.host import HostError
from ..module_utils.journal import Journal

DOCUMENTATION = """
module: users_folder
short_description: Record a folder in a user's home, which undo removes as that user
description:
  - Changes only the journal. The task that fills the folder reports the change.
author: The gemma3n-setup developers
options:
  user: {description: Whose home it is in., type: str, required: true}
  mark:
    description: A file in that folder, from the home folder. Undo leaves a folder that lacks it.
    type: str
    required: true
"""

EXAMPLES = """
- name: Record the IRON environment in the journal
  gemma3n.setup.users_folder:
    user: ada
    mark: npu-iron/env/gemma3n-setup-pins
"""

ARGUMENTS = {name: {"type": "str", "required": True} for name in ("user", "mark")}
REMOVE_IF_MARKED = '[ ! -f "$1" ] || rm -rf -- "${1%/*}"'


def work(given: dict[str, Any], journal: Journal) -> None:
    user, below = given["user"], Path(given["mark"])
    if below.is_absolute() or ".." in below.parts or len(below.parts) < 2:
        raise HostError(f"{below} is not a file in a folder below the home folder.")
    try:
        mark = Path(pwd.getpwnam(user).pw_dir) / below
    except KeyError:
        raise HostError(f"There is no user {user!r} here.") from None
    removing = ("runuser", "-u", user, "--", "sh", "-c", REMOVE_IF_MARKED, "sh", str(mark))
    journal.note_setting(f"the folder {mark.parent}", *removing)


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
