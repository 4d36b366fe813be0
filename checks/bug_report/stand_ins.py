"""Replaces what identifies a person or a machine. One value always gets the same stand-in."""

import ipaddress
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from gemma3n_setup.checks.secrets import without_secrets
from gemma3n_setup.profiles import knowledge

SHAPES = {
    "uuid": r"(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{32}\b",
    "mac": r"(?i)(?<![\w:])[0-9a-f]{2}([:-])([0-9a-f]{2}\1){4}[0-9a-f]{2}(?![\w:])",
    # Firmware versions such as 1.1.2.64 look like addresses.
    "ip": r"(?<![\w.])(?!([01]\.\d|255|127)\.)(\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)",
    "email": r"(?<![\w.+-])[\w.+-]{1,64}@[a-z][\w-]{0,62}(\.[a-z][\w-]{1,62})+(?<!\.service)\b",
}
IPV6 = re.compile(r"(?i)(?<![\w:.])[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,7}(?![\w:]|\.\d)")
SERIAL = re.compile(r"(?i)(?P<before>\b(serial([ _-]?(number|no))?|s/n|sn) ?[:=] ?)(?P<it>[\w-]+)")
URL_HOST = re.compile(
    r"(?P<before>\b(https?|socks5h?)://([^\s/@]{1,300}@)?|\bhost=')(?P<it>[\w.-]+)"
)
# As apt, curl, pacman and Python name a host that they cannot reach.
BARE_HOST = re.compile(
    r"(?P<before>\b(resolv(e|ing) ((host|proxy): '?|')|valid for '"
    r"|(connect(ion)? to|' from) (?=[\w-]{1,63}(\.\w|:| port| :))))(?P<it>[\w.-]+)"
)
HOME = re.compile(r"(?P<before>(/home|/Users|/media)/)(?P<it>[^\s/\"':\\]+)")
MOST_HOSTS = 50  # bounds the work
IS_STAND_IN = re.compile(r"(user|host|group|uuid|mac|ip|email|serial)-\d+")
# Repositories that are the same for everyone.
PUBLIC_HOSTS = {urlsplit(one.uri).hostname for one in knowledge.repositories().values()}


class StandIns:
    def __init__(self) -> None:
        self._given: dict[str, dict[str, str]] = defaultdict(dict)

    def of(self, kind: str, value: str) -> str:
        if IS_STAND_IN.fullmatch(value):
            return value
        given = self._given[kind]
        return given.setdefault(value, f"{kind}-{len(given) + 1}")

    def by_shape(self, text: str) -> str:
        """For whatever gives itself away by its form."""
        text = without_secrets(text)
        labelled = (("host", URL_HOST), ("host", BARE_HOST), ("user", HOME), ("serial", SERIAL))
        for kind, pattern in labelled:
            text = pattern.sub(self._after_label(kind), text)
        # pip names a mirror again, without its scheme.
        domains = (name for name in self._given["host"] if re.search(r"\.[a-z]", name))
        text = self.by_name(text, dict.fromkeys(itertools.islice(domains, MOST_HOSTS), "host"))
        for kind, shape in SHAPES.items():
            text = re.sub(shape, self._whole(kind), text)
        return IPV6.sub(lambda m: self.of("ip", m[0]) if _is_ipv6(m[0]) else m[0], text)

    def by_name(self, text: str, names: Mapping[str, str]) -> str:
        """For known names, each with its kind. A user amd is not in amdgpu or amd_iommu."""
        for name in sorted(names, key=len, reverse=True):
            if name in text:
                # A longer name is distinctive enough to find in jdoe_venv or jdoe2 as well.
                edge = r"\w" if len(name) < 4 else "[A-Za-z]"
                word = rf"\b{IS_STAND_IN.pattern}\b|(?<!{edge}){re.escape(name)}(?!{edge})"
                text = re.sub(word, self._whole(names[name]), text)
        return text

    def _whole(self, kind: str) -> Callable[[re.Match[str]], str]:
        return lambda found: self.of(kind, found[0])

    def _after_label(self, kind: str) -> Callable[[re.Match[str]], str]:
        return lambda m: m[0] if m["it"] in PUBLIC_HOSTS else m["before"] + self.of(kind, m["it"])


def _is_ipv6(text: str) -> bool:
    try:
        return int(ipaddress.IPv6Address(text)) > 1 and len(text) > 6
    except ValueError:
        return False
