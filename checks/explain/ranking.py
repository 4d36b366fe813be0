"""Finds each cause's symptoms in a text, and ranks the causes by them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import msgspec

from gemma3n_setup.checks.remedies import Fix, general_fix
from gemma3n_setup.profiles.causes import Symptom, causes

WEIGHTS = {"certain": 9.0, "likely": 3.0, "possible": 1.0, "hint": 1.0}
# Further symptoms add less than the strongest, so that many weak ones do not outrank it.
FURTHER = 0.4
# Patterns see only this much of a line on each side of a word, which keeps the work linear.
REACH = 400
MOST_CANDIDATES = 6


class Candidate(msgspec.Struct):
    cause: str
    title: str
    strength: str
    evidence: str
    line: int
    # What would confirm it.
    test: str
    remedy: Fix


class Explanation(msgspec.Struct, kw_only=True):
    schema: int = 1
    candidates: list[Candidate]


class Sighting(NamedTuple):
    symptom: Symptom
    start: int
    end: int


def explain_text(text: str) -> Explanation:
    # As bytes, since lower-casing some letters changes a string's length.
    original = text.encode(errors="replace")
    search = _Search(original.lower())
    scored = []
    for name, cause in causes().items():
        real = [one for one in cause.symptoms if one.strength != "hint"]
        if seen := sorted(filter(None, map(search.first, real)), key=_weight, reverse=True):
            hints = (one for one in cause.symptoms if one.strength == "hint")
            further = [*seen[1:], *filter(None, map(search.first, hints))]
            scored.append((_weight(seen[0]) + FURTHER * sum(map(_weight, further)), name, seen[0]))
    # In a tie the earlier line wins: a log's later errors tend to follow from its first.
    scored.sort(key=lambda entry: (-entry[0], entry[2].start))
    return Explanation(
        candidates=[_candidate(n, s, original) for _, n, s in scored[:MOST_CANDIDATES]]
    )


def _weight(sighting: Sighting) -> float:
    return WEIGHTS[sighting.symptom.strength]


def _candidate(name: str, sighting: Sighting, original: bytes) -> Candidate:
    cause, quoted = causes()[name], original[sighting.start : sighting.end].decode(errors="replace")
    number = original.count(b"\n", 0, sighting.start) + 1
    strength = sighting.symptom.strength
    return Candidate(
        name,
        cause.title,
        strength,
        " ".join(quoted.lstrip("> ").split()),
        number,
        cause.test,
        general_fix(name),
    )


@cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


class _Search:
    def __init__(self, lowered: bytes) -> None:
        self._text = lowered
        self._first_at: dict[str, int] = {}

    def first(self, symptom: Symptom) -> Sighting | None:
        patterns = [_compiled(pattern) for pattern in symptom.also]
        since = max((self._text.rfind(word.encode()) for word in symptom.only_after), default=0)
        for word in symptom.words if since >= 0 else ():
            for start, end in self._lines_with(word, since):
                line = self._text[start:end]
                if all(pattern.search(line) for pattern in patterns) and not (
                    symptom.unless and _compiled(symptom.unless).search(line)
                ):
                    return Sighting(symptom, start, end) if self._fits_the_text(symptom) else None
        return None

    def _fits_the_text(self, symptom: Symptom) -> bool:
        def holds_any(words: list[str]) -> bool:
            return any(self._find(word) >= 0 for word in words)

        has_context = not symptom.only_with or holds_any(symptom.only_with)
        return has_context and not holds_any(symptom.unless_elsewhere)

    def _find(self, word: str) -> int:
        if word not in self._first_at:
            self._first_at[word] = self._text.find(word.encode())
        return self._first_at[word]

    def _lines_with(self, word: str, since: int) -> Iterator[tuple[int, int]]:
        text, wanted = self._text, word.encode()
        at = text.find(wanted, since) if since else self._find(word)
        while at >= 0:
            left, right = max(0, at - REACH), at + REACH
            start, end = (
                max(left, text.rfind(b"\n", left, at) + 1),
                text.find(b"\n", at + len(wanted) - 1, right),
            )
            yield start, end if end >= 0 else right
            at = text.find(wanted, end if end >= 0 else at + REACH // 2)
