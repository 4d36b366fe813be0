"""The names that a bug report must not hold. They are used to redact it, and never recorded."""

import os
import pwd

FIRST_HUMAN_UID, NOBODY_UID = 1000, 65534


def local_names() -> dict[str, str]:
    """Each name with its kind, "user" or "host"."""
    host = os.uname().nodename
    names = dict.fromkeys({host, host.partition(".")[0]} - {"localhost"}, "host")
    for account in pwd.getpwall():
        if account.pw_uid >= FIRST_HUMAN_UID and account.pw_uid != NOBODY_UID:
            names |= dict.fromkeys((account.pw_name, account.pw_gecos.partition(",")[0]), "user")
    return names
