"""Asks systemd for the service's state, and its journal for the service's last errors."""

import re

import msgspec

from gemma3n_setup.checks.collect.logs import SERVICE_COMPLAINTS, SERVICE_LINES_READ
from gemma3n_setup.checks.status.report import LoggedError, Service
from gemma3n_setup.common import paths, process
from gemma3n_setup.common.errors import UNPARSABLE

MOST_ERRORS, LONGEST_ERROR, ANSWER_SECONDS = 3, 300, 5
# llama.cpp marks its own errors with an E.
COMPLAINT = re.compile(rf"^[\d.]+ E |{SERVICE_COMPLAINTS}")


class _Entry(msgspec.Struct):
    microseconds: int = msgspec.field(name="__REALTIME_TIMESTAMP")
    # journalctl gives a message with control codes as its bytes, and a very long one as null.
    message: str | list[int] | None = msgspec.field(name="MESSAGE", default=None)


def read_service() -> Service | None:
    """Return the service, or None if it is not installed."""
    if not paths.SERVICE_UNIT.exists():
        return None
    unit = paths.SERVICE_UNIT.name
    shown = _output_of("systemctl", "show", "--property=ActiveState,NRestarts", unit)
    values = dict(line.partition("=")[::2] for line in shown.splitlines())
    restarts = values.get("NRestarts", "")
    log = _output_of(
        *("journalctl", "--quiet", f"--unit={unit}", f"--lines={SERVICE_LINES_READ}"),
        *("--output=json", "--output-fields=MESSAGE"),
    )
    return Service(
        values.get("ActiveState") or "unknown",
        int(restarts) if restarts.isdecimal() else None,
        # A journal that is closed to the caller looks empty.
        _errors_in(log)[-MOST_ERRORS:] if log else None,
    )


def _output_of(*command: str) -> str:
    try:
        return process.run(command, ANSWER_SECONDS).stdout
    except OSError:
        return ""


def _errors_in(log: str) -> list[LoggedError]:
    """Return each distinct complaint, at its latest time."""
    errors: dict[str, float] = {}
    decoder = msgspec.json.Decoder(_Entry, strict=False)
    for line in log.split("\n"):
        try:
            entry = decoder.decode(line)
            text = entry.message or ""
            text = text if isinstance(text, str) else bytes(text).decode(errors="replace")
        except UNPARSABLE:
            continue
        if COMPLAINT.search(text := text[:LONGEST_ERROR]):
            errors.pop(text, None)
            errors[text] = entry.microseconds / 1e6
    return [LoggedError(at, text) for text, at in errors.items()]
