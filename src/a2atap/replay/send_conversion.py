"""Answers SendMessage from a recorded SendStreamingMessage, and the other way round."""

import asyncio
from dataclasses import replace
from itertools import pairwise

from a2atap.analysis import task_queries
from a2atap.model.response_stream import Response, ResponsePart, ResponseStream
from a2atap.model.states import Phase, phase, proto_name, read_state
from a2atap.model.traffic import EndReason
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode import builders
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import HTTP_ERROR, INTERNAL_ERROR, ErrorKind, error_named
from a2atap.replay.id_map import IdMap
from a2atap.replay.matching.misses import Miss
from a2atap.replay.response import Pacer, ResponseBuilder
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at


class ConvertedSend(ResponseBuilder):
    """Builds the response to a send from a recorded send of the other method.

    The result comes from the model of the task, so it includes what the recorded client only learnt by polling.
    """

    def __init__(
        self, call: RecordedCall, live: A2ARequest, ids: IdMap, speed: float, playback: TaskPlayback | None = None
    ) -> None:
        super().__init__(call, live, ids, speed, playback)
        self._is_translated = True
        self._encoder = ReplyEncoder(live)
        self._events = [event for event in call.events if event]

    def response(self) -> Response | Miss:
        reply, first = self._call.exchange.reply, next(iter(self._events), None)
        is_cut_by_tap = reply and any(map(self._was_truncated_by_tap, reply.frames))
        if is_cut_by_tap or not reply or (reply.status >= 300 and not (first and first.error != HTTP_ERROR)):
            return super().response()  # a failure of HTTP is the same for both methods
        if self._call.exchange.ended is EndReason.OK and (not first or any(map(_is_unreadable, self._events))):
            why = f"is call {self._call.number}, a {self._call.a2a_request.method} whose reply can't be converted."
            return Miss(self._call.exchange.peer, self._live.method, why, ("Record the cassette again.",))
        return self._converted()

    async def _converted(self) -> ResponseStream:
        pacer = Pacer(self._speed, self._call.exchange.at)
        updates, playback = self._updates(), self._playback
        if playback and updates and not self._is_direct_message:
            parts = (self._as_stream if self._encoder.streams else self._as_one_reply)(playback, updates, pacer)
        else:
            parts = self._without_a_task(pacer)
        async for part in parts:
            yield part

    @property
    def _is_direct_message(self) -> bool:
        return bool(self._events) and self._events[0].kind == "message"

    def _updates(self) -> list[int]:
        """Returns the indexes of the task's updates in this turn, from the first that the recorded reply had."""
        if not (self._playback and self._call.update_by_frame):
            return []
        updates, first = self._playback.recorded.updates, min(self._call.update_by_frame.values())
        in_turn = (index for index in range(first, len(updates)) if updates[index].turn == updates[first].turn)
        return [index for index in in_turn if updates[index].event]

    async def _without_a_task(self, pacer: Pacer) -> ResponseStream:
        """Replays a direct message, an error, or a call that broke before it had either."""
        exchange, first = self._call.exchange, next(iter(self._events), None)
        await pacer.until(exchange.ended_at or 0)
        if first is None or _is_unreadable(first):
            if exchange.ended is EndReason.CLIENT_CLOSED:
                await asyncio.Event().wait()  # the recorded client left first, so stay open until this one leaves
            yield self._end
            return
        if self._playback:
            self._playback.advance_to(max(self._call.update_by_frame.values(), default=-1))
        parts = self._error(first) if first.error else self._encoder.reply(self._ids.apply(first.body))
        for part in self._with_recorded_head(parts):
            yield part

    async def _as_one_reply(self, playback: TaskPlayback, updates: list[int], pacer: Pacer) -> ResponseStream:
        """Replies with the task as the turn left it, or as it began if the client asked not to wait."""
        exchange, last = self._call.exchange, self._events[-1]
        configuration = get_in(self._live.params, "configuration")
        if get_in(configuration, "returnImmediately") is True:
            updates = updates[:1]
        elif last.error or (exchange.ended not in (EndReason.OK, EndReason.CLIENT_CLOSED) and self._broke_early()):
            await pacer.until(exchange.ended_at or 0)
            playback.advance_to(max(self._call.update_by_frame.values()))
            for part in self._error(last) if last.error else [self._end]:
                yield part
            return
        await pacer.until(playback.recorded.updates[updates[-1]].at)
        playback.advance_to(updates[-1])
        task = playback.canceled or self._with_history(playback, updates[-1])
        parts = self._encoder.reply({"task": task_queries.as_asked(task, configuration)})
        for part in self._with_recorded_head(parts):
            yield part

    def _broke_early(self) -> bool:
        """Whether the recorded stream ended before it had said that the task stopped."""
        states = [event.state for event in self._events if event.state]
        return not states or phase(states[-1]) is Phase.ACTIVE or self._events[-1].kind == "artifact"

    def _with_history(self, playback: TaskPlayback, index: int) -> Object:
        """Returns the task at an update, with the messages and metadata that a server gathers from its events."""
        task = self._snapshot(playback, index)
        seen, metadata, turn = list(list_at(task, "history")), object_at(task, "metadata"), -1
        for update in playback.recorded.updates[: index + 1]:
            if update.turn != turn and (trigger := playback.recorded.turns[turn := update.turn].trigger):
                seen.append(self._ids.apply(get_in(trigger.a2a_request.params, "message")))
            if update.event and update.event.kind == "status":
                metadata = metadata | self._ids.apply(object_at(update.event.subject, "metadata"), "metadata")
            seen.append(self._ids.apply(update.event.agent_message) if update.event else None)
        current = get_in(task, "status", "message")
        by_id: dict[Json, Json] = {}
        for message in (each for each in seen if each and (each != current or each in list_at(task, "history"))):
            by_id.setdefault(string_at(message, "messageId") or len(by_id), message)
        gathered = {"history": list(by_id.values()), "metadata": metadata}
        return task | {key: value for key, value in gathered.items() if value}

    async def _as_stream(self, playback: TaskPlayback, updates: list[int], pacer: Pacer) -> ResponseStream:
        """Streams the task as it was before this turn's work, and then each change."""
        snapshots = [self._snapshot(playback, index) for index in updates]
        opening = snapshots[0]
        if _has_stopped(opening):
            opening = _before_its_result(opening, self._snapshot(playback, updates[0] - 1))
        await pacer.until(playback.recorded.updates[updates[0]].at)
        yield self._with_recorded_headers(self._encoder.head())
        yield self._encoder.event({"task": opening})
        for index, (old, new) in zip(updates, pairwise([opening, *snapshots]), strict=True):
            await pacer.until(playback.recorded.updates[index].at)
            if playback.canceled:
                break
            playback.advance_to(index)
            for event in builders.updates_between(old, new):
                if _has_stopped(new) and "artifactUpdate" in event:
                    event["artifactUpdate"]["lastChunk"] = True
                yield self._encoder.event(event)
            if _has_stopped(new):
                break
        if playback.canceled:
            yield self._encoder.event(builders.status_update(playback.canceled))
        yield EndReason.OK

    def _snapshot(self, playback: TaskPlayback, index: int) -> Object:
        task: Object = self._ids.apply({"id": playback.recorded.task_id} | playback.recorded.result(index).task)
        return task

    def _error(self, event: Event) -> list[ResponsePart]:
        kind = error_named(event.error or "") or _unknown_error(event)
        return self._encoder.error(kind, event.text or kind.name)


def _unknown_error(event: Event) -> ErrorKind:
    """Returns an internal error that keeps the peer's own JSON-RPC code."""
    code = get_in(event.body, "error", "code")
    return replace(INTERNAL_ERROR, code=code, reason="") if isinstance(code, int) else INTERNAL_ERROR


def _is_unreadable(event: Event) -> bool:
    return event.kind in ("other", "undecodable")


def _has_stopped(task: Object) -> bool:
    return phase(read_state(get_in(task, "status", "state"))) is not Phase.ACTIVE


def _before_its_result(task: Object, earlier: Object) -> Object:
    """Returns `task` at work, with only the artifacts that it had after the turn before."""
    at_work = {key: value for key, value in task.items() if key != "artifacts"}
    kept = {"artifacts": earlier["artifacts"]} if "artifacts" in earlier else {}
    return at_work | kept | {"status": {"state": proto_name("working")}}
