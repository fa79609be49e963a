"""What a peer delivered for a delegation: its messages, its artifacts, and its words about a failure."""

from collections.abc import Iterable, Iterator
from typing import Self

from a2atap.analysis.fragments import are_one_text, may_be_token
from a2atap.analysis.task_result import TaskResult
from a2atap.model.states import BAD_STATES, Phase, phase
from a2atap.protocol.decode.replies import Event
from a2atap.query.rows import Row
from a2atap.store.read.recording import Recording
from a2atap.util.values import Json, get_in, list_at, string_at, text_of
from a2atap.viewmodel.content.passages import Passage, gist, message_gist, passages


class PeerMessages:
    """Collects a peer's messages from its events. Status messages that stream one after another are read together."""

    def __init__(self) -> None:
        self._groups: list[list[Json]] = []
        self._is_streaming = False
        self._last: Json = None
        self._first_calls: dict[tuple[str, str], object] = {}

    def add(self, message: Json, kind: str, state: str | None, call: object) -> None:
        """Add the message of an event, unless it only repeats what a poll or another stream has brought."""
        if not list_at(message, "parts") or get_in(message, "role") in ("ROLE_USER", "user"):
            return
        text, message_id = text_of(message), string_at(message, "messageId")
        is_streamed = kind == "status" and phase(state) is Phase.ACTIVE
        if text and message_id and self._first_calls.setdefault((message_id, text), call) != call:
            return
        if message == self._last and not (is_streamed and self._is_streaming and may_be_token(text)):
            return
        # The last token may come with the final state.
        if not (self._is_streaming and (is_streamed or (kind == "status" and may_be_token(text)))):
            self._groups.append([])
        self._groups[-1] += list_at(message, "parts")
        self._last, self._is_streaming = message, is_streamed

    def messages(self) -> Iterator[list[Passage]]:
        """Yield each message's passages. A final message that only repeats the streamed text is left out."""
        before: list[Passage] = []
        for index, parts in enumerate(self._groups):
            found = list(passages(parts))
            if found and not (index and found == before[-len(found) :] and len(self._groups[index - 1]) > len(parts)):
                yield found
            before = found

    def last_parts(self) -> list[Json]:
        """Return the parts of the last message, or of all the status messages that streamed it token by token."""
        parts = self._groups[-1] if self._groups else []
        texts = [text for part in parts if (text := string_at(part, "text"))]
        return parts if are_one_text(texts) else list_at(self._last, "parts")

    def last_words(self) -> str:
        """Return the last message. Of messages that streamed, that is the last text, or else the last step."""
        latest_first = (list(passages(parts)) for parts in reversed(self._groups))
        for index, found in enumerate(latest_first):
            texts = [each for each in found if each.kind == "text"]
            is_one_message = index == 0 and self._groups[-1] == list_at(self._last, "parts")
            if words := gist(found if is_one_message else (texts or found)[-1:]):
                return words
        return ""


class Delivery:
    def __init__(self) -> None:
        self._result = TaskResult()
        self._messages = PeerMessages()
        self._chunked: set[str | None] = set()
        self.complaint = ""
        """What the peer said as it failed or rejected the task."""

    @classmethod
    def of(cls, recording: Recording, delegation: Row) -> Self:
        delivery = cls()
        for event, at, call, call_began in recording.decoded_events(delegation):
            delivery._add(event, at, call, call_began)
        return delivery

    @property
    def answer(self) -> str:
        """The `reply` field for a person to read: separate texts are set apart, and streamed ones are whole."""
        found = [each for artifact in self._result.artifacts for each in artifact_passages(artifact, self._chunked)]
        if any(each.kind == "text" for each in found):
            return gist(found)
        return self._messages.last_words() or gist(found) or self._result.reply or ""

    def _add(self, event: Event, at: float, call: int, call_began: float) -> None:
        if event.kind == "undecodable":
            return
        self._result.add(event, at, call, call_began)
        self._chunked.update(appended_to([event.subject]))
        if event.state in BAD_STATES:
            self.complaint = message_gist(event.agent_message) or self.complaint
        self._messages.add(latest_message(event), event.kind, event.state, call)


def latest_message(event: Event) -> Json:
    return event.agent_message or next(reversed(list_at(event.subject, "history")), None)


def appended_to(updates: Iterable[Json]) -> set[str | None]:
    """Return the ids of the artifacts to which these updates append."""
    return {string_at(each, "artifact", "artifactId") for each in updates if get_in(each, "append") is True}


def artifact_passages(artifact: Json, chunked: set[str | None]) -> Iterator[Passage]:
    return passages(list_at(artifact, "parts"), are_chunks=string_at(artifact, "artifactId") in chunked)
