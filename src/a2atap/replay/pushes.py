"""Sends the recorded pushes to the webhook that the live client registered, in their order among the replies."""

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
"""For the client to read a reply, and note the task's id, before the push that came after it."""
_PATIENCE_SECONDS = 5
"""A webhook that doesn't answer holds up a reply no longer than this."""


class PushReplayer:
    def __init__(self, speed: float, *, were_captured: bool) -> None:
        self._speed, self._were_captured = speed, were_captured
        self._outlet: tuple[Deliver, Callable[[str], None]] | None = None
        self._sending: set[asyncio.Task[None]] = set()

    def connect(self, deliver: Deliver, warn: Callable[[str], None]) -> None:
        self._outlet = deliver, warn

    def around(self, response: Response, take: RecordedCall, live: A2ARequest, task: TaskPlayback | None) -> Response:
        """`response` is the reply to `live`, which was matched with `take`."""
        config = webhook_in(live)
        if self._outlet is None or config is None or Origin.of(config["url"]) is None:
            return response
        deliver, warn = self._outlet
        if not self._were_captured:
            warn("the client registered a webhook, but the cassette has no pushes. Record it with --capture-push.")
        if not (task and take.pushes) or take in task.registrations_served:
            return response
        task.registrations_served.add(take)
        return self._interleaved(as_stream(response), take, _Series(take, config, task, self._speed, deliver))

    async def _interleaved(
        self, response_stream: ResponseStream, take: RecordedCall, series: "_Series"
    ) -> ResponseStream:
        times = (frame.at for frame in (take.exchange.reply.frames if take.exchange.reply else ()))
        try:
            async with aclosing(response_stream):
                async for part in response_stream:
                    if isinstance(part, Frame):
                        await series.send_until(next(times, 0))
                    yield part
        finally:
            self._sending.add(rest := asyncio.create_task(series.send_the_rest()))
            rest.add_done_callback(self._sending.discard)


class _Series:
    """The pushes to one webhook."""

    def __init__(
        self, registration: RecordedCall, config: Object, task: TaskPlayback, speed: float, deliver: Deliver
    ) -> None:
        self._waiting = deque(registration.pushes)
        self._recorded_config, self._config = webhook_in(registration.a2a_request), config
        self._task, self._speed, self._deliver = task, speed, deliver
        self._pace = Pacer(speed, registration.exchange.at)

    async def send_until(self, recorded: float) -> None:
        """Those that the webhook had answered by then."""
        while self._waiting and (self._waiting[0].exchange.ended_at or recorded) < recorded:
            await self._send_next()

    async def send_the_rest(self) -> None:
        await asyncio.sleep(_GRACE_SECONDS)
        while self._waiting:
            await self._send_next()

    async def _send_next(self) -> None:
        task, push = self._task, self._waiting[0]
        if (act := task.story.act_at(push.exchange.at)) > task.act:
            await task.until_act(act)
            self._pace = Pacer(self._speed, task.story.acts[act].began)
            await asyncio.sleep(_GRACE_SECONDS)
        await self._pace.until(push.exchange.at)
        if task.canceled:
            self._waiting.clear()
            is_current = push.a2a_request.dialect.version == "1.0"
            event = builders.status_update(task.canceled) if is_current else {"task": task.canceled}
            body = ReplyEncoder(push.a2a_request).event(event).data
        else:
            self._waiting.popleft()
            task.reach(push.cues.get(0, -1))
            body = self._with_live_ids(push.exchange.request.body)
        recorded = push.exchange.request
        request = Request(recorded.verb, self._config["url"], self._headers(recorded.headers), body, is_push=True)
        await asyncio.wait([asyncio.ensure_future(self._deliver(task.story.peer, request))], timeout=_PATIENCE_SECONDS)

    def _with_live_ids(self, body: bytes) -> bytes:
        try:
            document: Json = jsontext.parse(body)
        except ValueError:
            return body
        return jsontext.dump(self._task.ids.apply(document)).encode()

    def _headers(self, recorded: Headers) -> Headers:
        """The live credentials go where the peer put the recorded ones. Any other secret can't be made again."""
        live = dict(credentials_of(self._config))
        if token := string_at(self._config, "token"):
            live.setdefault("Authorization", f"Bearer {token}" * bool(header(recorded, "authorization")))
        declined = {name for name, _ in credentials_of(self._recorded_config) if not header(recorded, name.lower())}
        given = [
            (name, value) for name, value in live.items() if value and value.isprintable() and name not in declined
        ]
        names = {name.lower() for name, _ in given}
        return (*(pair for pair in recorded if pair[0].lower() not in names and not MARK.search(pair[1])), *given)
