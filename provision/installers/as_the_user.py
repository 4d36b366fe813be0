"""Lets root run one of the tool's internal commands as the user, who owns what it makes."""

from gemma3n_setup.common import process, users
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.itself import own_command
from gemma3n_setup.common.text import last_line
from gemma3n_setup.profiles import network

SECONDS = 14000


def run_as(user: users.User, doing: str, *arguments: str, given: bytes = b"") -> str:
    """Run it in a fresh login with the network's settings, and return its last line."""
    command = [*own_command(), "internal", *arguments]
    done = process.run(users.in_fresh_login(user, command, network.NAMES), SECONDS, stdin=given)
    if done.status != 0:
        reason = done.complaint().removeprefix("error: ")
        raise Failure(f"Cannot {doing} as {user.pw_name}: {reason}")
    return last_line(done.stdout)
