"""Finds credentials in text, by their shape."""

import re
from typing import Any

_VALUE = r"""[^\s"'\\,;&]"""
_SECRET_NAMES = "(token|secret|passw(or)?d|api[_-]?key)"
SECRETS = re.compile(
    r"(?<=://)[^\s/@\"']{1,300}(?=@)"  # user:password in an address
    r"|\b(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|eyJ)[\w.-]{16,}"
    r"|\bAKIA[0-9A-Z]{16}\b"
    r"|(?<=/t/)[\w-]{16,}"  # a conda channel's token
    rf"|(?P<label>(?i:bearer |{_SECRET_NAMES}\w{{0,20}}[\"']? ?[=:] ?[\"']?)){_VALUE}+"
)


def without_secrets(text: str) -> str:
    return SECRETS.sub(lambda found: f"{found['label'] or ''}REDACTED", text)


def without_secrets_in(document: Any) -> Any:
    """Text by text: in encoded JSON, a key such as "tokens" would lose its value."""
    if isinstance(document, dict):
        return {key: without_secrets_in(value) for key, value in document.items()}
    if isinstance(document, list):
        return [without_secrets_in(value) for value in document]
    return without_secrets(document) if isinstance(document, str) else document
