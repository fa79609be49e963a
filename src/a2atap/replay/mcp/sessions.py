"""The sessions of live clients."""

import asyncio
import re
import uuid
from collections import deque
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from a2atap.model.fingerprints import MARK
from a2atap.model.response_stream import ResponseHead, ResponseStream
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.protocol.mcp.tracker import SessionKey
from a2atap.replay.mcp.choice import ToolHistory
from a2atap.replay.mcp.recorded import RecordedMcpCall, ServerEvent

_SESSION_PARAMETER = re.compile(r"(?<=[?&])session_?id(?==)", re.IGNORECASE)
_KEEP_ALIVE_SECONDS = 15


@dataclass
class PendingQuestion:
    """A request that was sent to the client in the server's place."""

    call: RecordedMcpCall
    event: ServerEvent
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    error: str | None = None
    """Why the client's answer is not the recorded one."""


class LiveSession:
    def __init__(self, session_id: str = "", stream_urls: Sequence[str] = (), *, is_replayed: bool = False) -> None:
        self.id = session_id
        self.stream_urls = stream_urls
        """In the SSE transport, the URL of the GET that opened the session, under each set of known secrets."""
        self.is_replayed = is_replayed
        """Whether the replay opened the session. If not, a real server did, or the server is stateless."""
        self.initialize = b""
        """In streamable HTTP, the body of the client's first request."""
        self.real_id: str | None = None
        """The id of the session in which --on-miss record sends this session's misses to the real server."""
        self.opening = asyncio.Lock()
        self.history = ToolHistory()
        self.seen: set[RecordedMcpCall] = set()
        self.questions: dict[int, PendingQuestion] = {}
        self._outbox: deque[Frame | EndReason] = deque()
        self._has_mail = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    def send(self, part: Frame | EndReason) -> None:
        """Sends a frame on the session's GET stream, now or when the client opens one."""
        self._outbox.append(part)
        self._has_mail.set()

    def in_background(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.send(EndReason.OK)

    async def stream(self, head: ResponseHead) -> ResponseStream:
        """The reply to a GET. It stays open until the session ends or the client leaves."""
        try:
            yield head
            while True:
                while self._outbox:
                    yield (part := self._outbox.popleft())
                    if isinstance(part, EndReason):
                        return
                self._has_mail.clear()
                try:
                    await asyncio.wait_for(self._has_mail.wait(), _KEEP_ALIVE_SECONDS)
                except TimeoutError:
                    yield Frame(0, b": keep-alive\n\n", FrameKind.SSE)
        finally:
            if self.stream_urls:
                self.close()


class LiveSessions:
    """A session gets the id of a recorded one. It gets a new id if that is taken, or was redacted."""

    def __init__(self) -> None:
        self._by_key: dict[SessionKey, LiveSession] = {}

    def __getitem__(self, key: SessionKey) -> LiveSession:
        """Any id is accepted, since a client may have kept its session from before the replay."""
        if key not in self._by_key:
            self._by_key[key] = LiveSession(key.session_id)
        return self._by_key[key]

    def open(self, recorded: SessionKey, initialize: bytes) -> LiveSession:
        is_usable = recorded not in self._by_key and not MARK.search(recorded.session_id)
        key = recorded if is_usable else recorded._replace(session_id=uuid.uuid4().hex)
        session = self._by_key[key] = LiveSession(key.session_id, is_replayed=True)
        session.initialize = initialize
        return session

    def open_sse(self, server: str, recorded_target: str, stream_urls: Sequence[str]) -> tuple[LiveSession, str]:
        """Opens a session of the SSE transport. Returns it with its endpoint, a path, which so leads to the tap."""
        target = recorded_target
        if SessionKey(server, target, "") in self._by_key or MARK.search(target):
            named = _SESSION_PARAMETER.search(target)
            path = quote(MARK.sub("redacted", target.partition("?")[0]), safe="/%")
            target = f"{path}?{named[0] if named else 'session_id'}={uuid.uuid4().hex}"
        session = self._by_key[SessionKey(server, target, "")] = LiveSession(stream_urls=stream_urls, is_replayed=True)
        return session, target
