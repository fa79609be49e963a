"""Picks one of several equal recorded calls.

An answer may depend on the tool calls that came before it in its session: after a login, say. Live sessions need not
begin in the recorded order, so a live session is compared with the recorded ones by its tool calls.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from a2atap.replay.mcp.recorded import RecordedMcpCall, RecordedSession


@dataclass
class ToolHistory:
    """The tool calls that a live session has made."""

    sequence_id: int = 0
    keys: set[Hashable] = field(default_factory=set)
    follows: RecordedSession | None = None
    """The recorded session that gave the last answer."""


class CallChooser:
    def __init__(self, keys: Mapping[RecordedMcpCall, Hashable], *, strict: bool) -> None:
        """`keys` has every recorded call in order, with a key that equal calls share."""
        self._keys, self._strict = keys, strict
        self._sequence_ids: dict[tuple[int, Hashable], int] = {}
        self._sequence_before: dict[RecordedMcpCall, int] = {}
        latest: dict[RecordedSession, int] = {}
        for recorded, key in keys.items():
            self._sequence_before[recorded] = before = latest.get(recorded.session, 0)
            if recorded.call.is_tool_call:
                latest[recorded.session] = self._extended(before, key)

    def take(self, equal: Sequence[RecordedMcpCall], history: ToolHistory) -> RecordedMcpCall | None:
        """Returns the call to replay, and marks it as played. None if `strict` allows no more of a tool call."""
        if not equal[0].call.is_tool_call:
            chosen = self._other_call(equal, history)
        elif tool_call := self._tool_call(equal, history):
            chosen, key = tool_call, self._keys[tool_call]
            history.sequence_id, history.follows = self._extended(history.sequence_id, key), chosen.session
            history.keys.add(key)
        else:
            return None
        chosen.played.set()
        return chosen

    def _tool_call(self, equal: Sequence[RecordedMcpCall], history: ToolHistory) -> RecordedMcpCall | None:
        in_step = self._in_step(equal, history)
        followed = [each for each in equal if each.session is history.follows]
        others = (each for each in _unplayed(equal) if not (in_step or followed) or self._fits(each, history))
        if chosen := next(iter(_unplayed(in_step) or _unplayed(followed) or others), None):
            return chosen
        return None if self._strict else (in_step or followed or equal)[-1]

    def _other_call(self, equal: Sequence[RecordedMcpCall], history: ToolHistory) -> RecordedMcpCall:
        """Picks what the server said at this point of the recording, since a tool call may change a list."""
        own = self._in_step(equal, history) or [each for each in equal if each.session is history.follows] or equal
        due = [each for each in own if each.last_tool_call is None or each.last_tool_call.played.is_set()]
        point = (due[-1] if due else own[0]).last_tool_call
        current = [each for each in own if each.last_tool_call is point]
        return next(iter(_unplayed(current)), current[-1])

    def _in_step(self, equal: Sequence[RecordedMcpCall], history: ToolHistory) -> list[RecordedMcpCall]:
        """Returns the calls that came after exactly the tool calls that the live session has made."""
        return [each for each in equal if self._sequence_before[each] == history.sequence_id]

    def _fits(self, recorded: RecordedMcpCall, history: ToolHistory) -> bool:
        """Whether the live session has made each tool call that came before `recorded` in its own session."""
        before = takewhile(lambda each: each is not recorded, recorded.session.calls)
        return all(self._keys[each] in history.keys for each in before if each.call.is_tool_call)

    def _extended(self, sequence_id: int, key: Hashable) -> int:
        return self._sequence_ids.setdefault((sequence_id, key), len(self._sequence_ids) + 1)


def _unplayed(calls: Sequence[RecordedMcpCall]) -> list[RecordedMcpCall]:
    return [each for each in calls if not each.played.is_set()]
