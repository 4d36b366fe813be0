"""Gathers all the evidence about this machine and one of its users."""

import json
import os

from gemma3n_setup.checks.collect.bundle import collector_bundle
from gemma3n_setup.checks.collect.devices import pci_devices
from gemma3n_setup.checks.collect.readers import Record, read_into
from gemma3n_setup.checks.collect.session import collect_session
from gemma3n_setup.checks.collect.sources import machine_sources
from gemma3n_setup.common import process, users
from gemma3n_setup.common.archive import LOADER
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.paths import SYSTEM_PYTHON
from gemma3n_setup.common.text import last_line

LOGIN_SECONDS = 300


def collect(user: users.User) -> Record:
    try:
        pci = pci_devices()
    except ImportError as error:
        raise Failure(f"Cannot list PCI devices: {error}. Install libudev (libudev1).") from error
    memberships = os.getgrouplist(user.pw_name, user.pw_gid)
    evidence = _session_of(user, pci) | {
        "kernel_release": os.uname().release,
        "architecture": os.uname().machine,
        "user": {
            "name": user.pw_name,
            "uid": user.pw_uid,
            "groups": sorted(map(users.group_name, memberships)),
        },
        "pci": pci,
    }
    read_into(evidence, machine_sources(user.pw_uid))
    return evidence


def _session_of(user: users.User, pci: list[Record]) -> Record:
    if not users.needs_login(user):
        if user.pw_uid == os.geteuid():
            return collect_session(pci)
        return {"session_error": "only root can examine another user's session"}
    entry = [SYSTEM_PYTHON, "-I", "-B", "-c", LOADER, collect_session.__module__, json.dumps(pci)]
    done = process.run(users.in_fresh_login(user, entry), LOGIN_SECONDS, stdin=collector_bundle())
    try:
        answer = json.loads(last_line(done.stdout))
        return {section: dict(answer[section]) for section in ("session", "listings", "commands")}
    except (ValueError, LookupError, TypeError):
        return {"session_error": f"a login as {user.pw_name} failed: {done.complaint()}"}


def main(*names: str) -> None:
    """The entry point on a host: one line of JSON, with the evidence for each user."""
    try:
        print(json.dumps([collect(users.subject(name)) for name in names or [""]]))
    except Failure as error:
        raise SystemExit(str(error)) from error
