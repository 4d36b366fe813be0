"""Gathers all the evidence about this machine and one of its users."""

import json
import os
from collections.abc import Collection, Mapping

from gemma3n_setup.checks.collect.as_user import gather_as
from gemma3n_setup.checks.collect.devices import pci_devices
from gemma3n_setup.checks.collect.gathering import Gathering
from gemma3n_setup.checks.collect.readers import Record, Source
from gemma3n_setup.checks.collect.services import SERVICES, service_details, service_sources
from gemma3n_setup.checks.collect.session import collect_session, session_sources
from gemma3n_setup.checks.collect.sources import machine_sources
from gemma3n_setup.checks.collect.stack import way_back_sources
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import Failure


def collect(user: users.User) -> Record:
    gathering = Gathering()
    gathering.start(_machine_sources_for(user) | service_sources())
    pci = pci_devices()
    evidence = gather_as(user, collect_session, pci)
    if users.needs_login(user) and "files" in evidence:
        evidence["files"]["own-unit"] = []  # a login's limits are not those of root's unit
    for unit in SERVICES:
        gathering.start(service_details(unit, gathering.output(f"service {unit}")))
    # The machine's last, so that a login cannot overwrite what root has read.
    for section, found in gathering.finish().items():
        evidence[section] = evidence.get(section, {}) | found
    return _with_way_back(evidence) | _kernel_user_and_devices(user, pci)


def collect_only(
    user: users.User, names: Collection[str], more: Mapping[str, Source] | None = None
) -> Record:
    """Read the named sources and any `more`, as this process sees them, and test no device."""
    gathering, pci = Gathering(), pci_devices()
    sources = _machine_sources_for(user) | session_sources(pci)
    gathering.start({name: source for name, source in sources.items() if name in names})
    gathering.start(more or {})
    return _with_way_back(gathering.finish()) | _kernel_user_and_devices(user, pci)


def _with_way_back(evidence: Record) -> Record:
    gathering = Gathering()
    gathering.start(way_back_sources(evidence))
    return evidence | {name: evidence[name] | found for name, found in gathering.finish().items()}


def _machine_sources_for(user: users.User) -> dict[str, Source]:
    return machine_sources(user.pw_uid, [user.pw_name, *(f"@{name}" for name in _groups_of(user))])


def _groups_of(user: users.User) -> list[str]:
    return sorted(map(users.group_name, os.getgrouplist(user.pw_name, user.pw_gid)))


def _kernel_user_and_devices(user: users.User, pci: list[Record]) -> Record:
    groups = _groups_of(user)
    return {
        "kernel_release": os.uname().release,
        "architecture": os.uname().machine,
        "user": {"name": user.pw_name, "uid": user.pw_uid, "groups": groups, "home": user.pw_dir},
        "pci": pci,
    }


def main(*names: str) -> None:
    """Print the evidence for each named user as one line of JSON. A fleet's host runs this."""
    try:
        print(json.dumps([collect(users.subject(name)) for name in names or [""]]))
    except Failure as error:
        raise SystemExit(str(error)) from error
