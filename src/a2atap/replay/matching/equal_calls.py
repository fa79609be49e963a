"""Chooses among recorded calls that match the same live call, by the values that matching left out."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise

from a2atap.replay.matching.misses import Candidate, Delivery
from a2atap.replay.matching.normalize import canonical
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.values import Json

_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = re.compile(
    r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|\b\d{8}[T_-]\d{6}(?:\.\d+)?Z?\b"
    r"|\b(?:\d\d?[/.]\d\d?[/.]\d{4}|\d{4}/\d\d?/\d\d?)\b"
    rf"|\b{_WEEKDAY}(?:{_DAY} {_MONTH}|{_MONTH} +{_DAY}(?: [\d:]{{8}})?),? \d{{4}}\b"
    r"|\b\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
    r"|(?<![\w-])1\d{9}(?:\d{3})*(?:\.\d+)?(?![\w-])"  # seconds since 1970, or fractions of them
)
_RANDOM_ID = re.compile(r"\b(?=[\w-]{0,64}\d)(?=[\w-]{0,64}[a-z])[a-z\d][\w-]{15,}", re.IGNORECASE | re.ASCII)
_ID_OR_TIME_FIELD = re.compile(
    r"(?i:(.*[._-])?(ids?|uuid|nonce|trace|span|correlation|seq|sequence|counter|at|ts|time|timestamp|date))"
    r"|.*[a-z](Ids?|ID|At|Time\w*|Date)"
)
# Chinese, Japanese and Korean characters count one by one, since spaces may not part their words.
_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|\w")
_CLEARLY_MORE = 2
_MAX_COMPARED = 200

type _Term = tuple[str, ...]
"""A JSON path, either alone or with one word or two adjacent words from the value there."""


class Shortlist:
    """Calls that are equally near to a live one, in recorded order."""

    def __init__(self, calls: Iterable[RecordedCall]) -> None:
        self.calls = list(calls)
        self._members = set(self.calls)

    def __contains__(self, call: object) -> bool:
        return call in self._members


class EqualCalls:
    """The recorded calls that have the same key. Their indexes are built when a look-up first needs them."""

    def __init__(self) -> None:
        self._candidates: dict[RecordedCall, Candidate] = {}
        self._contents: dict[RecordedCall, Json] = {}
        self._shortlists: dict[frozenset[_Term], Shortlist] = {}
        self._subsets: dict[tuple[object, ...], EqualCalls] = {}

    def add(self, call: RecordedCall, candidate: Candidate) -> None:
        self._candidates[call], self._contents[call] = candidate, candidate.full_content

    def best_for(self, live: Candidate, *, loosely: bool = False) -> Shortlist:
        """Returns the calls that suit a live one best, which may be none.

        Unless `loosely`, it prefers those that are equal without the masks, and then those of the same method.
        """
        calls = self._able_to_answer(live.delivery)
        if not loosely:
            calls = calls._equal_without_masks(live) or calls
        nearest = calls._nearest(live.full_content)
        if loosely or not calls._has_both_methods:
            return nearest
        same = calls._subset((nearest, live.method), nearest.calls, lambda each: each.method == live.method).all
        return same if same.calls else nearest

    def has_exactly(self, live: Candidate) -> bool:
        """Whether the masks alone made these calls equal, and one of them is equal to `live` without any."""
        exact = self._equal_without_masks(live)
        return exact is not None and not exact.is_ambiguous

    def _equal_without_masks(self, live: Candidate) -> "EqualCalls | None":
        return self._by_unmasked.get(canonical(live.unmasked)) if live.unmasked else None

    def _able_to_answer(self, delivery: Delivery) -> "EqualCalls":
        if all(each.can_answer(delivery) for each in self._deliveries):
            return self
        return self._subset((delivery,), self._candidates, lambda each: each.delivery.can_answer(delivery))

    def _subset(
        self, name: tuple[object, ...], calls: Iterable[RecordedCall], is_kept: Callable[[Candidate], bool]
    ) -> "EqualCalls":
        if name not in self._subsets:
            self._subsets[name] = subset = EqualCalls()
            for call in (call for call in calls if is_kept(self._candidates[call])):
                subset.add(call, self._candidates[call])
        return self._subsets[name]

    @cached_property
    def _deliveries(self) -> set[Delivery]:
        return {candidate.delivery for candidate in self._candidates.values()}

    @property
    def _has_both_methods(self) -> bool:
        return len(self._deliveries) > 1

    @cached_property
    def _by_unmasked(self) -> "dict[str, EqualCalls]":
        found: defaultdict[str, EqualCalls] = defaultdict(EqualCalls)
        for call, candidate in self._candidates.items():
            if candidate.unmasked:
                found[canonical(candidate.unmasked)].add(call, candidate)
        return dict(found)

    @cached_property
    def all(self) -> Shortlist:
        return Shortlist(self._contents)

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether the calls differ, and are equal only because a value was left out."""
        return len(self._contents) > 1 and len(set(map(canonical, self._contents.values()))) > 1

    def _nearest(self, full_content: Json) -> Shortlist:
        """Returns the calls that are nearest to a live one by their full content, ignoring times and counters."""
        if not self.is_ambiguous:
            return self.all
        stable = _without_times_and_counters(full_content)
        if same := self._by_content.get(canonical(stable)):
            return same
        terms = frozenset(term for term in _terms(stable) if term in self._by_term)
        if terms not in self._shortlists:
            self._shortlists[terms] = self._sharing_most_of(terms) if terms else self.all
        return self._shortlists[terms]

    def _sharing_most_of(self, terms: frozenset[_Term]) -> Shortlist:
        """Returns the call that has the most of `terms`, and every call that is not clearly worse."""
        compared: set[RecordedCall] = set()
        for term in sorted(terms, key=lambda term: (len(self._by_term[term]), term)):
            if compared and len(compared) + len(self._by_term[term]) > _MAX_COMPARED:
                break
            compared.update(self._by_term[term])
        shared = {call: terms & self._terms[call] for call in sorted(compared, key=self._positions.__getitem__)}
        best = max(shared.values(), key=len)
        return Shortlist(
            call for call, own in shared.items() if own == best or len(best - own) < _CLEARLY_MORE * len(own - best)
        )

    @cached_property
    def _positions(self) -> dict[RecordedCall, int]:
        return {call: position for position, call in enumerate(self._contents)}

    @cached_property
    def _by_content(self) -> dict[str, Shortlist]:
        found = defaultdict(list)
        for call, content in self._contents.items():
            found[canonical(_without_times_and_counters(content))].append(call)
        return {content: Shortlist(calls) for content, calls in found.items()}

    @cached_property
    def _terms(self) -> dict[RecordedCall, set[_Term]]:
        return {call: set(_terms(_without_times_and_counters(content))) for call, content in self._contents.items()}

    @cached_property
    def _by_term(self) -> dict[_Term, list[RecordedCall]]:
        """The calls that contain each term. Terms that all calls share are left out."""
        found = defaultdict(list)
        for call, terms in self._terms.items():
            for term in terms:
                found[term].append(call)
        return {term: calls for term, calls in found.items() if len(calls) < len(self._contents)}


def without_ids_and_times(content: Json) -> str:
    """Returns the content as text without random ids, times and counters, for comparing two requests."""
    return _RANDOM_ID.sub("", canonical(_without_times_and_counters(content)))


def _without_times_and_counters(value: Json, key: str = "") -> Json:
    """Blanks times and counters. A random id is kept, since it can't be equal in two runs by chance."""
    if isinstance(value, dict):
        return {name: _without_times_and_counters(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return [_without_times_and_counters(member, key) for member in value]
    text = str(value)
    if _ID_OR_TIME_FIELD.fullmatch(key) and any(map(str.isdigit, text)) and not _RANDOM_ID.fullmatch(text):
        return ""
    return _TIME.sub("", text)


def _terms(value: Json, path: str = "") -> Iterator[_Term]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _terms(member, f"{path}.{key}")
        return
    yield (path,)
    yield from ((path, random_id) for random_id in _RANDOM_ID.findall(value))  # an id counts only as a whole
    words = _WORD.findall(_RANDOM_ID.sub("", value).casefold())
    yield from ((path, word) for word in words)
    yield from ((path, *pair) for pair in pairwise(words))
