"""Sends recorded push notifications to the live client's webhook, in their recorded order among the replies."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from a2atap.model.fingerprints import MARK
from a2atap.model.response_stream import Response, ResponseStream, as_stream
from a2atap.model.traffic import Frame, Headers, Request, header
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode import builders
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.routing.webhooks import credentials_of, webhook_in
from a2atap.replay.response import Pacer
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util import jsontext
from a2atap.util.urls import Origin
from a2atap.util.values import Json, Object, string_at

type Deliver = Callable[[str, Request], Awaitable[object]]

_GRACE_SECONDS = 0.05
"""How long the client gets to read a reply, and store the task's id, before the next push is sent."""
_WEBHOOK_TIMEOUT_SECONDS = 5
"""The longest that a webhook which doesn't answer can delay a reply."""


class PushReplayer:
    def __init__(self, speed: float, *, were_captured: bool) -> None:
        self._speed, self.were_captured = speed, were_captured
        self._sender: tuple[Deliver, Callable[[str], None]] | None = None
        self._sending: set[asyncio.Task[None]] = set()

    def connect(self, deliver: Deliver, warn: Callable[[str], None]) -> None:
        self._sender = deliver, warn

    def with_pushes(
        self, response: Response, call: RecordedCall, live: A2ARequest, playback: TaskPlayback | None
    ) -> Response:
        """Returns `response` with the pushes of `call` sent between its frames, if `live` registers a webhook."""
        config = webhook_in(live)
        if self._sender is None or config is None or Origin.of(config["url"]) is None:
            return response
        deliver, warn = self._sender
        if not self.were_captured:
            warn("the client registered a webhook, but the cassette has no pushes. Record it with --capture-push.")
        if not (playback and call.pushes) or call in playback.registrations_served:
            return response
        playback.registrations_served.add(call)
        return self._interleaved(as_stream(response), call, _PushQueue(call, config, playback, self._speed, deliver))

    async def _interleaved(self, stream: ResponseStream, call: RecordedCall, queue: "_PushQueue") -> ResponseStream:
        times = (frame.at for frame in (call.exchange.reply.frames if call.exchange.reply else ()))
        try:
            async with aclosing(stream):
                async for part in stream:
                    if isinstance(part, Frame):
                        await queue.send_until(next(times, 0))
                    yield part
        finally:
            rest = asyncio.create_task(queue.send_the_rest())
            self._sending.add(rest)
            rest.add_done_callback(self._sending.discard)


class _PushQueue:
    """The recorded pushes that are still to be sent to one webhook."""

    def __init__(
        self, registration: RecordedCall, config: Object, playback: TaskPlayback, speed: float, deliver: Deliver
    ) -> None:
        self._waiting = deque(registration.pushes)
        self._recorded_config, self._config = webhook_in(registration.a2a_request), config
        self._playback, self._speed, self._deliver = playback, speed, deliver
        self._pacer = Pacer(speed, registration.exchange.at)

    async def send_until(self, recorded: float) -> None:
        """Sends the pushes that the recorded webhook had answered before the given recorded time."""
        while self._waiting and (self._waiting[0].exchange.ended_at or recorded) < recorded:
            await self._send_next()

    async def send_the_rest(self) -> None:
        await asyncio.sleep(_GRACE_SECONDS)
        while self._waiting:
            await self._send_next()

    async def _send_next(self) -> None:
        playback, push = self._playback, self._waiting[0]
        if (turn := playback.recorded.turn_at(push.exchange.at)) > playback.turn:
            await playback.wait_for_turn(turn)
            self._pacer = Pacer(self._speed, playback.recorded.turns[turn].began)
            await asyncio.sleep(_GRACE_SECONDS)
        await self._pacer.until(push.exchange.at)
        if playback.canceled:
            self._waiting.clear()
            is_current = push.a2a_request.dialect.version == "1.0"
            event = builders.status_update(playback.canceled) if is_current else {"task": playback.canceled}
            body = ReplyEncoder(push.a2a_request).event(event).data
        else:
            self._waiting.popleft()
            playback.advance_to(push.update_by_frame.get(0, -1))
            body = self._with_live_ids(push.exchange.request.body)
        recorded = push.exchange.request
        request = Request(recorded.verb, self._config["url"], self._headers(recorded.headers), body, is_push=True)
        delivery = asyncio.ensure_future(self._deliver(playback.recorded.peer, request))
        await asyncio.wait([delivery], timeout=_WEBHOOK_TIMEOUT_SECONDS)

    def _with_live_ids(self, body: bytes) -> bytes:
        try:
            document: Json = jsontext.parse(body)
        except ValueError:
            return body
        return jsontext.dump(self._playback.ids.apply(document)).encode()

    def _headers(self, recorded: Headers) -> Headers:
        """Returns a push's headers, with live credentials where the peer sent the recorded ones.

        Any other redacted header is dropped, since its value is lost.
        """
        live = dict(credentials_of(self._config))
        if (token := string_at(self._config, "token")) and header(recorded, "authorization"):
            live.setdefault("Authorization", f"Bearer {token}")
        not_sent = {name for name, _ in credentials_of(self._recorded_config) if not header(recorded, name.lower())}
        given = [
            (name, value) for name, value in live.items() if value and value.isprintable() and name not in not_sent
        ]
        names = {name.lower() for name, _ in given}
        return (*(pair for pair in recorded if pair[0].lower() not in names and not MARK.search(pair[1])), *given)
