"""Takes the people out of a snapshot, and leaves its diagnosis as it was."""

import copy
import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from gemma3n_setup.checks.bug_report.stand_ins import StandIns
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.facts.limits import MANAGED_FILE
from gemma3n_setup.checks.report import report_on
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.profiles.profile import Profile

# The same on every machine, and the rules need them by name.
SYSTEM_GROUPS = {"root", "render", "video"}
# By the allow-list these hold versions and hardware alone, so they are left whole.
IMPERSONAL = {
    *("os-release", "cpuinfo", "meminfo", "packages", "kfd-nodes", "npu-firmware", "attributes"),
    *("format", "tool", "findings", "status", "device", "cause"),
}
# Names have their own fields here, and these are replaced field by field.
NAME_FIELDS = {"groups", "group", "limits"}
EXAMPLE_ADDRESS = "192.0.2.1"  # RFC 5737
FREE_TEXT = (
    *(("npu_kernel", "wheels"), ("model", "name"), ("model", "mmproj")),
    ("service", "api_key_file"),
)


def redact(snapshot: Snapshot, names: Mapping[str, str]) -> Snapshot:
    """`names` gives each user's and host's name its kind. The snapshot must hold its profile."""
    user = snapshot.evidence.user.name
    names = {
        name: kind for name, kind in {user: "user", **names}.items() if name and name != "root"
    }
    before = _diagnosis(snapshot)
    everything = _redacted(snapshot, names)
    if _diagnosis(everything) == before:
        return everything
    # A name that is also a word the rules read, such as "lib", identifies nobody where it is one.
    safe = {
        n: kind for n, kind in names.items() if _diagnosis(_redacted(snapshot, {n: kind})) == before
    }
    return _redacted(snapshot, safe)


def _diagnosis(snapshot: Snapshot) -> object:
    diagnosis = diagnose(snapshot, snapshot.profile or Profile())
    outcomes = (finding.outcome for finding in diagnosis.findings.values())
    judged = [
        (one.status, one.cause, one.waits_for, bool(one.shortfall), one.self_built, one.in_own_file)
        for one in outcomes
    ]
    return judged, report_on(diagnosis).hardware


def _redacted(original: Snapshot, names: Mapping[str, str]) -> Snapshot:
    snapshot, stand_ins = copy.deepcopy(original), StandIns()
    home = snapshot.evidence.user.home.rstrip("/")
    _replace_accounts(snapshot, stand_ins, names)
    new_home = f"/home/{snapshot.evidence.user.name}"
    is_personal = home.count("/") > 1 and not home.startswith(("/usr/", "/etc/"))

    def clean(text: str) -> str:
        if is_personal:
            text = re.sub(rf"(?<![\w/]){re.escape(home)}(?![\w-])", lambda _: new_home, text)
        return stand_ins.by_name(stand_ins.by_shape(text), names)

    document = _each_text(msgspec.to_builtins(snapshot), clean)
    if snapshot.profile:  # its settings must stay valid, so only its free text is cleaned
        document["profile"] = _without_addresses(snapshot.profile, clean)
        if (host := clean(snapshot.profile.service.host)) != snapshot.profile.service.host:
            _use_example_address(document, host)
    return msgspec.convert(document, Snapshot, str_keys=True)


def _use_example_address(document: Any, stand_in: str) -> None:
    """A profile's address must stay one, and the unit's must stay the same as it."""
    document["profile"]["service"]["host"] = EXAMPLE_ADDRESS
    files = document["evidence"]["files"]
    files["service-unit"] = _each_text(
        files.get("service-unit", []),
        lambda line: line.replace(f'--host={stand_in}"', f'--host={EXAMPLE_ADDRESS}"'),
    )


def _without_addresses(profile: Profile, clean: Callable[[str], str]) -> Any:
    document = msgspec.to_builtins(profile.without_network())
    for key in ("name", "description", "ca_bundle", "llama_server"):
        document[key] = clean(document[key])
    for table, key in FREE_TEXT:
        document[table][key] = clean(document[table][key])
    for mirror in document["repositories"].values():
        mirror.update({key: "https://redacted" for key in ("uri", "key_url") if mirror[key]})
    return document


def _replace_accounts(snapshot: Snapshot, stand_ins: StandIns, names: Mapping[str, str]) -> None:
    evidence, user = snapshot.evidence, snapshot.evidence.user.name

    def person(name: str) -> str:
        return name if name in ("root", "*") else stand_ins.of("user", name)

    def group(name: str) -> str:
        if name in SYSTEM_GROUPS or name.isdecimal():
            return name
        return person(name) if name == user else stand_ins.of("group", name)

    evidence.user.name = person(user)
    evidence.user.groups = list(map(group, evidence.user.groups))
    if evidence.session:
        evidence.session.groups = list(map(group, evidence.session.groups))
    for node in (node for device in evidence.pci for node in device.nodes if node.group):
        node.group = group(node.group)
    for reading in evidence.files.get("limits", []):
        if reading.path != MANAGED_FILE:
            folder, _, file = reading.path.rpartition("/")
            reading.path = f"{folder}/{stand_ins.by_name(file, {user: 'user', **names})}"
        for number, line in reading.lines.items():
            domain, _, rest = " ".join(line.split()).partition(" ")
            who = f"@{group(domain[1:])}" if domain.startswith("@") else person(domain)
            reading.lines[number] = f"{who} {rest}"
    # The snapshot's own profile takes its place, without the addresses.
    evidence.files["applied-profile"] = []


def _each_text(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list):
        return [_each_text(item, clean) for item in value]
    if isinstance(value, dict):
        return {
            key: item if _is_left_whole(key) else _each_text(item, clean)
            for key, item in value.items()
        }
    return value


def _is_left_whole(key: object) -> bool:
    # A device's raw answers would pass for a machine id.
    return key in IMPERSONAL | NAME_FIELDS or str(key).startswith("open /dev/")
