"""Collects the warnings about calls that were served although their match is not certain."""

from a2atap.protocol.decode.requests import A2ARequest
from a2atap.replay.matching.equal_calls import EqualCalls
from a2atap.replay.matching.misses import Candidate
from a2atap.replay.matching.normalize import RequestNormalizer
from a2atap.replay.matching.redacted import may_be_redacted, redacted_paths
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.text import one_line, pluralize
from a2atap.util.values import get_in

_MAX_WARNINGS = 20
_MAX_LISTED = 4


class MatchWarnings:
    def __init__(self, normalizer: RequestNormalizer) -> None:
        self._normalizer = normalizer
        given = {"--ignore": normalizer.has_ignore_rules, "--mask": bool(normalizer.masks)}
        self._flags = [flag for flag, is_given in given.items() if is_given]
        self._warnings: dict[object, str] = {}
        """The warnings by their cause, so that each is given once."""

    @property
    def warnings(self) -> list[str]:
        found = list(self._warnings.values())
        if len(found) <= _MAX_WARNINGS:
            return found
        return [
            *found[:_MAX_WARNINGS],
            f"and {pluralize(len(found) - _MAX_WARNINGS, 'more warning')} about matching.",
        ]

    def check_redacted(self, call: RecordedCall, *requests: A2ARequest) -> None:
        """Warns if a match relied on redacted content. `requests` are the messages that were compared."""
        paths: set[str] = set()
        for request in (each for each in requests if may_be_redacted(each.params)):
            params = self._normalizer.without_ignored(request.params)
            paths.update(redacted_paths({key: get_in(params, key) for key in ("message", "metadata")}))
        if paths:
            self._warnings.setdefault(
                (call.exchange.peer, frozenset(paths)),
                f"{_named(call)} matched call {call.number}, but the match hangs on redacted content in "
                f"{_listed([one_line(path, 200) for path in sorted(paths)])}. "
                "A different value there would get the same answer.",
            )

    def check_ambiguous(self, call: RecordedCall, among: EqualCalls, live: Candidate) -> None:
        if among in self._warnings or not (self._flags and among.is_ambiguous) or among.has_exactly(live):
            return
        self._warnings[among] = (
            f"{_named(call)}: calls {_listed([str(each.number) for each in among.all.calls])} can't be told apart, "
            f"since they differ only in what {' or '.join(self._flags)} leaves out. "
            "The nearest by those values is served, or else the next in recorded order."
        )

    def note_out_of_order(self, call: RecordedCall, conversation: object, why: str) -> None:
        self._warnings.setdefault(
            conversation,
            f"{_named(call)} came out of order in its conversation: {why}. "
            "Its answer may be wrong. --strict makes this a miss.",
        )


def _named(call: RecordedCall) -> str:
    return f"{call.a2a_request.method} to {call.exchange.peer}"


def _listed(items: list[str]) -> str:
    if len(items) > _MAX_LISTED:
        items = [*items[: _MAX_LISTED - 1], f"{len(items) - _MAX_LISTED + 1:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
