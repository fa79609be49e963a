"""Collects the warnings about calls that were served although their match is not certain."""

from a2atap.protocol.decode.requests import A2ARequest
from a2atap.replay.matching.equal_calls import EqualCalls
from a2atap.replay.matching.normalize import RequestNormalizer
from a2atap.replay.matching.redacted import redacted_paths
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.text import one_line, pluralize
from a2atap.util.values import get_in

_MOST_WARNINGS = 20
_MOST_LISTED = 4


class MatchWarnings:
    def __init__(self, essence: RequestNormalizer) -> None:
        self._essence = essence
        self._warnings: dict[object, str] = {}
        """By their cause, so that each is given once."""

    @property
    def warnings(self) -> list[str]:
        found = list(self._warnings.values())
        if len(found) <= _MOST_WARNINGS:
            return found
        return [
            *found[:_MOST_WARNINGS],
            f"and {pluralize(len(found) - _MOST_WARNINGS, 'more warning')} about matching.",
        ]

    def check_redacted(self, take: RecordedCall, *requests: A2ARequest) -> None:
        """`requests` are the recorded message and the live one, as they were compared."""
        paths: set[str] = set()
        for request in requests:
            params = self._essence.without_ignored(request.params)
            paths.update(redacted_paths({key: get_in(params, key) for key in ("message", "metadata")}))
        if paths:
            self._warnings.setdefault(
                (take.exchange.peer, frozenset(paths)),
                f"{_named(take)} matched call {take.number}, but the match hangs on redacted content in "
                f"{_listed([one_line(path, 200) for path in sorted(paths)])}. "
                "A different value there would get the same answer.",
            )

    def check_ambiguous(self, take: RecordedCall, among: EqualCalls) -> None:
        if among not in self._warnings and self._essence.has_ignore_rules and among.is_ambiguous:
            self._warnings[among] = (
                f"{_named(take)}: calls {_listed([str(each.number) for each in among.all.takes])} can't be told apart, "
                "since they differ only in what --ignore leaves out. "
                "The nearest by the ignored values is served, or else the next in recorded order."
            )

    def note_disorder(self, take: RecordedCall, conversation: object, why: str) -> None:
        self._warnings.setdefault(
            conversation,
            f"{_named(take)} came out of order in its conversation: {why}. "
            "Its answer may be wrong. --strict makes this a miss.",
        )


def _named(take: RecordedCall) -> str:
    return f"{take.a2a_request.method} to {take.exchange.peer}"


def _listed(items: list[str]) -> str:
    if len(items) > _MOST_LISTED:
        items = [*items[: _MOST_LISTED - 1], f"{len(items) - _MOST_LISTED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
