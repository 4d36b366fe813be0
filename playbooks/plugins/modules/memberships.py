"""Adds users to groups, and records each membership first."""

import grp
import os
import pwd
from typing import Any

from ..module_utils.entry import run_module
from ..module_utils.host import HostError, run
from ..module_utils.journal import Journal

DOCUMENTATION = """
module: memberships
short_description: Add users to groups so that undo can take them out
description: Creates neither a user nor a group.
author: The gemma3n-setup developers
options:
  users: {description: The users., type: list, elements: str, required: true}
  groups: {description: The groups., type: list, elements: str, required: true}
"""

EXAMPLES = """
- name: Let a user at the devices
  gemma3n.setup.memberships:
    users: [alice]
    groups: [render]
"""

NAMES = {"type": "list", "elements": "str", "required": True}
ARGUMENTS = {"users": NAMES, "groups": NAMES}


def work(given: dict[str, Any], journal: Journal) -> None:
    try:
        users = [pwd.getpwnam(name) for name in given["users"]]
        groups = [grp.getgrnam(name) for name in given["groups"]]
    except KeyError as error:
        raise HostError(f"There is no such user or group: {error.args[0]}") from None
    for user in users:
        present = os.getgrouplist(user.pw_name, user.pw_gid)
        for group in (group.gr_name for group in groups if group.gr_gid not in present):
            joined = journal.record.groups.get(user.pw_name, [])
            journal.record.groups[user.pw_name] = sorted({*joined, group})
            journal.note_change(f"add {user.pw_name} to {group}")
            journal.save()
            if not journal.check_mode:
                run("gpasswd", "--add", user.pw_name, group)


if __name__ == "__main__":
    run_module(ARGUMENTS, work)
