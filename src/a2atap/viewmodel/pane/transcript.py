"""Reads what was said in some calls, in one pass over their events that can stop early."""

from collections.abc import Sequence

from a2atap.analysis.task_result import TaskResult
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.query.rows import Row
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.content.delivery import PeerMessages, appended_to, latest_message

_LONGEST_ERROR = 2000


class Transcript:
    def __init__(self, recording: Recording, calls: Sequence[Row], most_events: int | None) -> None:
        self.turns: list[tuple[Row, PeerMessages]] = []
        """The call that began each turn, and what the peer said until the next."""
        self.result = TaskResult()
        self.chunked: set[str | None] = set()
        self.errors: dict[str, str] = {}
        """The words of each error, and the first call that had them."""
        self.is_cut = False
        read = 0
        for call in calls:
            if call["method"] in op.SENDS or not self.turns:
                self.turns.append((call, PeerMessages()))
            for event, at in recording.decoded_events_of(call):
                if read == most_events:
                    self.is_cut = True
                    return
                self._add(call, event, at)
                read += 1

    def _add(self, call: Row, event: Event, at: float) -> None:
        if event.kind in ("error", "undecodable"):
            words = event.problem or event.text or event.error or event.kind
            self.errors.setdefault(one_line(words, _LONGEST_ERROR), call.handle)
            return
        self.result.add(event, at, call.number, call.began)
        self.chunked |= appended_to([event.subject])
        self.turns[-1][1].add(latest_message(event), event.kind, event.state, call.number)
