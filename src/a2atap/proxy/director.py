"""The addon that answers in a peer's place. Unlike the tap it fails closed: a fault of ours refuses the call."""

import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from mitmproxy import http
from mitmproxy.net.http.status_codes import RESPONSES
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from a2atap.model.beats import Beat, Beats, Head, Response, flowing, without_framing
from a2atap.model.errors import name_fault
from a2atap.model.text import count, one_line
from a2atap.model.traffic import Ended, Form, Frame
from a2atap.proxy.addon import Tap
from a2atap.proxy.passage import Passage
from a2atap.proxy.stage import Stage
from a2atap.replay.misses import Miss
from a2atap.replay.replayer import Replayer
from a2atap.wire.encoder import Encoder
from a2atap.wire.errors import INTERNAL_ERROR
from a2atap.wire.framing import says_event_stream

_PLAIN_TEXT = (("Content-Type", "text/plain; charset=utf-8"),)


@dataclass
class Plan:
    """What the tap is to do besides recording, and what came of it."""

    replayer: Replayer | None = None
    forwards_misses: bool = False
    misses: list[Miss] = field(default_factory=list)
    forwarded: int = 0

    @property
    def is_offline(self) -> bool:
        return self.replayer is not None and not self.forwards_misses

    def complaints(self) -> list[str]:
        """Why the replay failed. Empty if it didn't."""
        if self.replayer is None:
            return []
        found = [f"the replay failed: {count(len(self.misses), 'call')} matched nothing."] if self.misses else []
        if not (self.replayer.served or self.misses or self.forwarded):
            found.append(
                "the replay served nothing, so the client probably went around the tap. "
                "Give it the tap's URL, which a wrapped command finds in $A2ATAP_URL_<NAME>."
            )
        for take in self.replayer.unused():
            prompt = one_line(take.invocation.text or "")
            found.append(
                f'--strict: the delegation "{prompt}" to {take.exchange.peer} (call {take.number}) was never made.'
            )
        return found


class Director:
    def __init__(self, plan: Plan, tap: Tap, stage: Stage, say_once: Callable[[str], None]) -> None:
        self._plan = plan
        self._tap = tap
        self._stage = stage
        self._say_once = say_once

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """The last line of defence, which holds whatever the other hooks did."""
        if self._plan.is_offline and data.server.address != self._stage.address:
            data.server.error = "a replay never reaches the network"

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._plan.is_offline:
            flow.request.stream = False

    def request(self, flow: http.HTTPFlow) -> None:
        passage = self._tap.passage_of(flow)
        if flow.request.stream:  # not A2A, and on its way already
            return
        try:
            if passage is None or passage.request is None:
                raise RuntimeError("the tap could not read the request")
            if response := self._decide(passage):
                self._give(flow, passage, response)
        except Exception as error:
            peer = passage.remote.name if passage else "a peer"
            miss = Miss(peer, "a call", f"was refused, through a fault in a2atap: {name_fault(error)}.")
            flow.response = _whole(_text(500, str(miss)))
            self._plan.misses.append(miss)
            self._say_once(str(miss))

    def _decide(self, passage: Passage) -> Response | None:
        """None to let the request go to the peer untouched."""
        plan, remote = self._plan, passage.remote
        if plan.replayer is None or passage.request is None:
            return None
        answer = plan.replayer.answer(remote.name, passage.request, passage.invocation, remote.endpoints.tenants)
        if not isinstance(answer, Miss):
            self._admit(passage, replayed=True)
            return answer
        if plan.forwards_misses:
            plan.forwarded += 1
            self._say_once(f"{answer.method} to {answer.peer} is not in the cassette, and goes to the peer.")
            return None
        plan.misses.append(answer)
        self._say_once(str(answer))
        message = f"a2atap replay: {answer.method} {answer.reason}"
        return Encoder(passage.invocation).error(INTERNAL_ERROR, message) if passage.invocation else _text(502, message)

    @staticmethod
    def _admit(passage: Passage, *, replayed: bool = False, rewritten: str | None = None) -> None:
        if passage.probation:
            passage.tape, passage.probation = passage.probation.admit(), None
        if passage.tape:
            passage.tape.mark(replayed=replayed, rewritten=rewritten)

    def _give(self, flow: http.HTTPFlow, passage: Passage, response: Response) -> None:
        match response:
            case [Head() as head, *frames, Ended.OK] if len(frames) < 2 and not says_event_stream(head.headers):
                flow.response = _whole(list(response))
            case _:
                self._stage.book(flow.request, _unless_unreachable(flowing(response), passage))


async def _unless_unreachable(beats: Beats, passage: Passage) -> Beats:
    """The client gets the 502 that it would get from the tap if the peer were down."""
    async with aclosing(beats):
        async for beat in beats:
            if beat is Ended.UNREACHABLE:
                passage.unreachable = passage.unreachable or "as recorded"
            for each in _text(502, "a2atap: the peer could not be reached.") if beat is Ended.UNREACHABLE else (beat,):
                yield each


def _text(status: int, message: str) -> list[Beat]:
    return [Head(status, _PLAIN_TEXT), Frame(0, message.encode("utf-8", "replace"), Form.BODY), Ended.OK]


def _whole(beats: list[Beat]) -> http.Response:
    head = beats[0]
    assert isinstance(head, Head)
    body = b"".join([beat.data for beat in beats if isinstance(beat, Frame)])
    headers = [*without_framing(head.headers), ("Content-Length", str(len(body)))]
    fields = tuple(
        [(name.encode("utf-8", "surrogateescape"), value.encode("utf-8", "surrogateescape")) for name, value in headers]
    )
    reason = RESPONSES.get(head.status, "").encode()
    return http.Response(b"HTTP/1.1", head.status, reason, fields, body, None, time.time(), time.time())
