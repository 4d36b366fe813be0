"""Checks the names of a host's `gemma3n_` variables, since Ansible ignores a misspelt one."""

from collections.abc import Iterable
from difflib import get_close_matches

from ansible.errors import AnsibleActionFail

PREFIX = "gemma3n_"
# Every variable that the playbooks read, without the prefix.
KNOWN = (
    "add_ons",
    "become",
    "force_update",
    "given_up",
    "goal",
    "kit",
    "max_fail_percentage",
    "npu_kernel",
    "only",
    "profile",
    "purge",
    "quick",
    "reboot",
    "retry",
    "serial",
    "timeout",
    "users",
)
# On difflib's scale, where 1 is the same word.
LIKE_A_TYPO = 0.75


def check_names(names: Iterable[str]) -> list[str]:
    """Fail on a name that is nearly a known one, and return a warning for each other unknown one.

    A name that is like none of ours may be the owner's own variable.
    """
    given = {name.removeprefix(PREFIX) for name in names if name.startswith(PREFIX)}
    unknown = sorted(given - {*KNOWN})
    if typos := [name for name in unknown if _nearest(name, LIKE_A_TYPO)]:
        raise AnsibleActionFail(" ".join(map(_complaint, typos)))
    return [_complaint(name) for name in unknown]


def _nearest(name: str, likeness: float) -> list[str]:
    return get_close_matches(name.lower(), KNOWN, n=1, cutoff=likeness)


def _complaint(name: str) -> str:
    return f"Setup has no variable {PREFIX}{name}. The nearest is {PREFIX}{_nearest(name, 0)[0]}."
