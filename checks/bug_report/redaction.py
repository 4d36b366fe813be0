"""Removes people and secrets from a snapshot, and leaves its diagnosis as it was.

There are three passes, from the most certain to the least: the fields that hold only a name, the
names that the machine or the snapshot knows, and whatever can be recognised by its shape.
"""

import copy
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args

import msgspec

from gemma3n_setup.checks.bug_report import shapes
from gemma3n_setup.checks.bug_report.accounts import is_personal_home, replace_accounts
from gemma3n_setup.checks.bug_report.known_names import names_to_replace
from gemma3n_setup.checks.bug_report.stack_records import remove_records, restore_records
from gemma3n_setup.checks.bug_report.stand_ins import StandIns
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.facts.limits import MANAGED_FILE
from gemma3n_setup.checks.report import hardware_of
from gemma3n_setup.checks.secrets import REDACTED, is_secret_field
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common.activity.witness import Grade
from gemma3n_setup.common.errors import UNPARSABLE, BadInput
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.profiles.profile import Profile

# The collector keeps only versions and hardware in these, so they are left as they are.
IMPERSONAL = {
    *("os-release", "cpuinfo", "meminfo", "kfd-nodes", "npu-firmware", "attributes"),
    *("format", "tool", "findings", "goal", "hex"),
}
# replace_accounts has already dealt with these.
ACCOUNT_FIELDS = {"groups", "group", "limits"}
# These hold versions, which can look like addresses. Only known names are replaced in them.
VERSIONS = {
    "kernel_release",
    "packages",
    "rpm-packages",
    "modules",
    "rocm-versions",
    "package-log",
    "rpm-times",
    *("apt-versions", "pacman-versions", "dnf-versions", "offered-versions", "cached-packages"),
}
# Values that the snapshot's format fixes.
FIXED_WORDS = {"pass", "fail", "not-run", "cpu", "npu", "igpu", *get_args(Grade)}
# A profile's keys whose values are checked when it is loaded, and so cannot hold a name.
PROFILE_SETTINGS = {
    *("hsa_override", "memlock", "budgets", "tuning", "runtime", "route"),
    *("fingerprint", "sha256", "host"),
}
PROFILE_ADDRESSES = {"uri", "key_url", "address"}
EXAMPLE_ADDRESS = "192.0.2.1"  # RFC 5737


def redact(snapshot: Snapshot, names: Mapping[str, str]) -> Snapshot:
    """Return a redacted copy of a snapshot, which must hold its profile.

    `names` maps each name that the machine knows to its kind, as collect/identities.py gives them.
    """
    text = "\n".join(_strings_in(msgspec.to_builtins(snapshot)))
    names = names_to_replace(snapshot, names, text)
    diagnosis = _essence_of_diagnosis(snapshot)
    redacted = _redacted(snapshot, names)
    if _essence_of_diagnosis(redacted) == diagnosis:
        return redacted
    # One of the names is also a word that the rules read, such as "lib". That word has to stay.
    harmless = {
        name: kind
        for name, kind in names.items()
        if _essence_of_diagnosis(_redacted(snapshot, {name: kind})) == diagnosis
    }
    return _redacted(snapshot, harmless)


def _essence_of_diagnosis(snapshot: Snapshot) -> object:
    """Return what redaction must not change: all of the diagnosis but its wording."""
    diagnosis = diagnose(snapshot, snapshot.profile or Profile())
    outcomes = (finding.outcome for finding in diagnosis.findings.values())
    judged = [
        (one.status, one.cause, one.waits_for, bool(one.shortfall), one.self_built, one.in_own_file)
        for one in outcomes
    ]
    return judged, hardware_of(snapshot.evidence)


def _redacted(original: Snapshot, names: Mapping[str, str]) -> Snapshot:
    snapshot, stand_ins = copy.deepcopy(original), StandIns()
    replace_accounts(snapshot.evidence, stand_ins)
    for reading in snapshot.evidence.files.get("limits", []):
        if reading.path != MANAGED_FILE:
            folder, _, file = reading.path.rpartition("/")
            file = stand_ins.by_name(file, {original.evidence.user.name: "user", **names})
            reading.path = f"{folder}/{file}"
    # The snapshot's own profile takes the place of this copy, which has the mirrors' addresses.
    snapshot.evidence.files["applied-profile"] = []
    remove_records(snapshot)

    cleaner = _Cleaner(stand_ins, names, original.evidence.user.home, snapshot.evidence.user.name)
    document = cleaner.document(msgspec.to_builtins(snapshot) | {"profile": None})
    if snapshot.profile:
        profile = msgspec.to_builtins(snapshot.profile.without_network())
        document["profile"] = _clean_profile(profile, cleaner.text)
        if (host := cleaner.text(snapshot.profile.service.host)) != snapshot.profile.service.host:
            _use_example_address(document, host)
    try:
        redacted = msgspec.convert(document, Snapshot, str_keys=True)
    except msgspec.ValidationError as error:
        raise BadInput(f"This snapshot cannot be redacted: {error}.") from error
    restore_records(original, redacted, cleaner.text, cleaner.replace_names)
    return redacted


class _Cleaner:
    """Applies the known names and the shapes to every string of a document."""

    def __init__(self, stand_ins: StandIns, names: Mapping[str, str], home: str, user: str) -> None:
        self._stand_ins, self._names = stand_ins, names
        self._secrets = {name: kind for name, kind in names.items() if kind == "secret"}
        self._home = home.rstrip("/") if is_personal_home(home) else ""
        self._new_home = f"/home/{user}"

    def document(self, value: Any) -> Any:
        return _map_strings(value, self.text, self._field)

    def text(self, text: str) -> str:
        if text in FIXED_WORDS or text in causes():
            return text
        # Evidence often holds JSON. Decoding it uncovers escaped names, and keeps it valid.
        if text.lstrip().startswith("{"):
            try:
                inner = json.loads(text)
                cleaned = self._inner_json(inner)
                return text if cleaned == inner else json.dumps(cleaned)
            except UNPARSABLE:
                pass
        text = self._stand_ins.by_name(text, self._secrets)
        if self._home:
            home = rf"(?<![\w/]){re.escape(self._home)}(?![\w-])"
            text = re.sub(home, lambda _: self._new_home, text)
        return self.replace_names(self._stand_ins.by_shape(text))

    def replace_names(self, text: str) -> str:
        return self._stand_ins.by_name(text, self._names)

    def _field(self, key: object, value: Any) -> Any:
        # A device's raw answers are hexadecimal, and would be taken for a machine id.
        if key in IMPERSONAL | ACCOUNT_FIELDS or str(key).startswith("open /dev/"):
            return value
        if key in VERSIONS:
            return _map_strings(value, self.replace_names)
        return self._labelled_value(key, value) or self.document(value)

    def _inner_json(self, value: Any) -> Any:
        if isinstance(value, dict):  # a key may be a path
            return {
                self.text(key) if "/" in key else key: self._labelled_value(key, item)
                or self._inner_json(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return list(map(self._inner_json, value))
        return self.text(value) if isinstance(value, str) else value

    def _labelled_value(self, key: object, value: Any) -> str:
        """Return the replacement for a field whose name says that it is private, or else ""."""
        if is_secret_field(key, value):
            return REDACTED
        if value and isinstance(value, str | int) and shapes.SERIAL_FIELD.search(str(key)):
            return self._stand_ins.of("serial", str(value))
        return ""


def _clean_profile(table: dict[str, Any], clean: Callable[[str], str]) -> Any:
    """Clean a profile's free text and drop its addresses, so that it still loads."""

    def field(key: object, value: Any) -> Any:
        if key in PROFILE_ADDRESSES:
            return value and "https://redacted"
        return value if key in PROFILE_SETTINGS else _map_strings(value, clean, field)

    return _map_strings(table, clean, field)


def _use_example_address(document: Any, stand_in: str) -> None:
    """Give the service a valid address again, the same one in the profile and in its unit."""
    document["profile"]["service"]["host"] = EXAMPLE_ADDRESS
    files = document["evidence"]["files"]
    files["service-unit"] = _map_strings(
        files.get("service-unit", []),
        lambda line: line.replace(f'--host={stand_in}"', f'--host={EXAMPLE_ADDRESS}"'),
    )


def _map_strings(
    value: Any, change: Callable[[str], str], field: Callable[[Any, Any], Any] | None = None
) -> Any:
    """Apply `change` to every string. If `field` is given, it handles each key and its value."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return [_map_strings(item, change, field) for item in value]
    if isinstance(value, dict):
        return {
            key: field(key, item) if field else _map_strings(item, change)
            for key, item in value.items()
        }
    return value


def _strings_in(value: Any) -> Iterator[str]:
    """Yield every string, and once more without its escapes where it is JSON."""
    if isinstance(value, str):
        yield value
        if value.lstrip().startswith("{"):
            try:
                yield from _strings_in(json.loads(value))
            except UNPARSABLE:
                return
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
