"""Sends one recorded conversation to a live peer, with the live ids in place of the recorded ones."""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from a2atap.analysis.task_result import TaskResult
from a2atap.client.a2a_client import CallResult
from a2atap.model.fingerprints import is_distinctive
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.encode.requests import RequestTarget, compose, overridden
from a2atap.replay.id_map import CONTEXT, MESSAGE, TASK, IdMap
from a2atap.store.write.recorder import CallWriter
from a2atap.util.text import elapsed
from a2atap.util.values import Object, list_at, object_at, string_at
from a2atap.verify.conversations import Conversation, RecordedTurn, is_stale
from a2atap.verify.live_peer import LivePeer, repeated_headers
from a2atap.verify.outcomes import Outcome

_FIRST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.05, 2.0
_LONGEST_PAUSE_SECONDS = 0.5


@dataclass
class LiveCall:
    writer: CallWriter
    status: int = 200
    events: list[Event] = field(default_factory=list)
    """The events that came before the turn ended. They are not redacted."""


@dataclass
class LiveTurn:
    recorded: RecordedTurn
    target: RequestTarget
    method: str
    calls: list[LiveCall] = field(default_factory=list)
    """The message or the cancel, and then the polls."""
    trouble: str | None = None
    """Why the turn has no outcome, if it has none. It is not redacted."""
    is_unreachable: bool = False


def live_outcomes(turns: Sequence[LiveTurn], events_of: Callable[[LiveCall], Sequence[Event]]) -> Iterator[Outcome]:
    """Yields the outcome of each turn, from its events as they came or as they were stored."""
    results: dict[object, TaskResult] = {}
    stopped: dict[object, Object] = {}
    moment = 0
    for turn in turns:
        key, replies = turn.recorded.call.task, [events_of(call) for call in turn.calls]
        result, updates = results.setdefault(key, TaskResult()), []
        for reply in replies:
            moment += 1
            for event in reply:
                if event.subject is not None:
                    result.add(event, moment, moment, moment)
                    updates.append(event)
        outcome = Outcome.of(turn.calls[0].status, replies[0], updates, result.task, stopped.get(key, {}))
        if outcome.state and not outcome.is_working:
            stopped[key] = {"artifacts": [each | {"parts": list(each["parts"])} for each in result.artifacts]}
        yield outcome


class Player:
    def __init__(self, peer: LivePeer, conversation: Conversation) -> None:
        self._peer, self._conversation = peer, conversation
        self._turns: list[LiveTurn] = []
        self._ids: dict[tuple[str, str], str] = {}
        self._quoted_ids = IdMap()
        self._open_streams: list[asyncio.Task[CallResult]] = []

    async def play(self) -> list[LiveTurn]:
        """Sends the turns until one differs, since the recorded answers may then no longer fit the questions."""
        try:
            for recorded in self._conversation.turns:
                turn = await self._take(recorded)
                changes = self._conversation.changes(self._outcomes())
                if turn.trouble or any(change.is_failure for _, change in changes):
                    break
                await asyncio.sleep(min(recorded.pause or 0, _LONGEST_PAUSE_SECONDS))
        finally:
            for stream in self._open_streams:
                stream.cancel()
            await asyncio.gather(*self._open_streams, return_exceptions=True)
        return self._turns

    async def _take(self, recorded: RecordedTurn) -> LiveTurn:
        earlier = zip(self._turns, self._outcomes(), strict=True)
        statuses = [outcome.status for each, outcome in earlier if each.recorded.call.task is recorded.call.task]
        before = {"status": statuses[-1]} if statuses else {}
        turn = LiveTurn(recorded, self._peer.target_for(recorded.call), self._peer.method_for(recorded.call))
        self._turns.append(turn)
        seconds, params = self._peer.client.caller.seconds, self._params(turn)
        deadline, pause = time.monotonic() + seconds, _FIRST_POLL_SECONDS
        await self._call(turn, turn.method, params, seconds)
        events = turn.calls[0].events
        task_id = next((each.task_id for each in events if each.kind != "message" and each.task_id), None)
        self._pair(TASK, recorded.task_id, task_id)
        self._pair(CONTEXT, recorded.context_id, next((each.context_id for each in events if each.context_id), None))
        while task_id and not turn.trouble:
            outcome = self._outcomes()[-1]
            if not ((outcome.is_working and recorded.pause is None) or is_stale(params, outcome, before)):
                break
            if time.monotonic() + pause >= deadline:
                turn.trouble = f"a task that did not stop within {elapsed(seconds)} (--timeout)"
                break
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_POLL_SECONDS)
            await self._call(turn, op.GET_TASK, {"id": task_id}, max(deadline - time.monotonic(), pause))
        return turn

    def _outcomes(self) -> list[Outcome]:
        return list(live_outcomes(self._turns, lambda call: call.events))

    async def _call(self, turn: LiveTurn, method: str, params: Object, seconds: float) -> None:
        client, tenant = self._peer.client, turn.target.tenant
        kept = tuple((name, self._quoted_ids.apply(value)) for name, value in repeated_headers(turn.recorded.call))
        request = compose(turn.target, method, params, overridden(kept, client.address.headers))
        turn.calls.append(call := LiveCall(client.begin(request, tenant)))
        call.writer.expect_number()
        has_begun: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def on_event(event: Event) -> None:
            if not has_begun.done():
                call.events.append(event)
                # The recorded client took its next turn while this stream was open.
                if method in op.STREAMS and turn.recorded.pause is not None and _shows_work(event):
                    has_begun.set_result(None)

        sending = asyncio.create_task(
            client.caller.call(request, tenant, call_writer=call.writer, seconds=seconds, on_event=on_event)
        )
        self._open_streams.append(sending)
        await asyncio.wait((sending, has_begun), return_when=asyncio.FIRST_COMPLETED)
        if not has_begun.done():
            result = self._open_streams.pop().result()
            call.status, turn.is_unreachable = result.status, result.ended is EndReason.UNREACHABLE
            turn.trouble = _trouble(result)

    def _params(self, turn: LiveTurn) -> Object:
        recorded = turn.recorded.params
        if turn.method == op.CANCEL_TASK:
            return recorded | {"id": self._live(TASK, recorded.get("id"))}
        message, ids = object_at(recorded, "message"), dict[str, object]()
        # An id that the client chose is made anew, so that the peer remembers nothing of an earlier time.
        for kind, key in ((MESSAGE, "messageId"), (CONTEXT, "contextId")):
            if old := string_at(message, key):
                self._pair(kind, old, new := self._ids.get((kind, old)) or str(uuid.uuid4()))
                ids[key] = new
        if old := string_at(message, "taskId"):
            ids["taskId"] = self._live(TASK, old)
        if references := list_at(message, "referenceTaskIds"):
            ids["referenceTaskIds"] = [self._live(TASK, each) for each in references]
        params: Object = self._quoted_ids.apply(recorded)
        params["message"] = object_at(params, "message") | ids
        if turn.recorded.pause is not None and turn.method == op.SEND:
            params["configuration"] = object_at(params, "configuration") | {"returnImmediately": True}
        return params

    def _live(self, kind: str, recorded: object) -> str:
        """A task that the peer did not know gets an id that it can't know, so no real task is ever touched."""
        return self._ids.setdefault((kind, str(recorded)), str(uuid.uuid4()))

    def _pair(self, kind: str, recorded: str | None, live: str | None) -> None:
        if recorded and live:
            self._ids[kind, recorded] = live
            if is_distinctive(recorded):  # an id such as "1" in a message's data is something else
                self._quoted_ids.pair(kind, recorded, live)


def _shows_work(event: Event) -> bool:
    return bool(event.task_id) and Outcome(state=event.state).is_working


def _trouble(result: CallResult) -> str | None:
    """Returns why a call gave no outcome. An error is an outcome of a message or a cancel, but not of a poll."""
    if result.a2a_request.method == op.GET_TASK and (result.error or result.shortfall):
        return f"a poll that gave {result.error or result.shortfall}"
    return None if result.error else result.trouble or result.cut_short
