"""Asks the firmware's key manager to enrol the key that DKMS signs with."""

import secrets
import tempfile
from pathlib import Path
from typing import Any

from ..module_utils.entry import run_module
from ..module_utils.host import STATE, HostError, attempt, replace_file, run
from ..module_utils.journal import Journal

DOCUMENTATION = """
module: module_key
short_description: Prepare the enrolment of DKMS's signing key under Secure Boot
description:
  - A person has to confirm it at the console on the next boot, with the one-time password in
    /var/lib/gemma3n-setup/enrolment-password.
author: The gemma3n-setup developers
"""

EXAMPLES = """
- name: Prepare the enrolment
  gemma3n.setup.module_key:
"""

# Ubuntu's, then DKMS's own.
KEYS = (Path("/var/lib/shim-signed/mok/MOK.der"), Path("/var/lib/dkms/mok.pub"))


def work(_given: dict[str, Any], journal: Journal) -> None:
    key = next(filter(Path.exists, KEYS), None)
    if key and " is already " in attempt("mokutil", "--test-key", str(key)).stdout:
        return
    journal.changed = True
    if journal.check_mode:
        return
    if key is None:
        raise HostError("DKMS has made no signing key, so its modules are unsigned.")
    # Digits, since the console assumes a US keyboard. It is good for this one request alone.
    password = f"{secrets.randbelow(10**8):08}"
    journal.note_setting("the request to enrol DKMS's key", "mokutil", "--revoke-import")
    replace_file(STATE / "enrolment-password", f"{password}\n".encode(), 0o600)
    with tempfile.NamedTemporaryFile("w") as hashed:
        hashed.write(run("mokutil", f"--generate-hash={password}"))
        hashed.flush()
        run("mokutil", "--import", str(key), "--hash-file", hashed.name)


if __name__ == "__main__":
    run_module({}, work)
