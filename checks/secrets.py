"""Finds credentials in text, by their shape."""

import re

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
