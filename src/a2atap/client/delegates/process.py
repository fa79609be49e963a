"""Runs an MCP server as a subprocess, with limits on its output, and ends it with all of its descendants.

The SDK's own stdio transport buffers a line of any length, and leaves the children of a server that has exited.
"""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast

from a2atap.client.delegates.config import Delegate
from a2atap.util.process.process_tree import ProcessTree
from a2atap.util.process.watchdog import Watchdog

_MAX_BYTES = 4 * 2**20
_MAX_LINES = 10_000
_GRACE_SECONDS = 0.5
_STDIN, _STDOUT, _STDERR = range(3)


class NoVerdict(Exception):
    """The server gave no usable answer. `quote` is text from the server, which has not been masked."""

    def __init__(self, problem: str, quote: str = "") -> None:
        super().__init__(problem)
        self.quote = quote


class ServerProcess(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.stderr = bytearray()
        """It stays in memory, since a server may print its secrets."""
        self.exited = asyncio.Event()
        self._unread = bytearray()
        self._bytes = 0
        self._has_news = asyncio.Event()
        self._has_ended = False

    def send(self, line: str) -> None:
        if not (stdin := self._stdin).is_closing():
            stdin.write(line.encode() + b"\n")

    def close_stdin(self) -> None:
        self._stdin.close()

    async def _next_line(self) -> bytes:
        """Raises NoVerdict if there will be none."""
        while True:
            if self._bytes > _MAX_BYTES:
                raise NoVerdict(f"wrote more than {_MAX_BYTES // 2**20} MiB")
            if (end := self._unread.find(b"\n")) >= 0:
                line = bytes(self._unread[:end])
                del self._unread[: end + 1]
                return line
            if self._has_ended:
                await asyncio.sleep(_GRACE_SECONDS)  # for its exit code, and since its last line may be the answer
                code = self._transport.get_returncode()
                raise NoVerdict("closed its stdout" if code is None else f"exited with the code {code}")
            self._has_news.clear()
            await self._has_news.wait()

    async def lines(self) -> AsyncIterator[bytes]:
        for _ in range(_MAX_LINES):
            if line := (await self._next_line()).strip():
                yield line
        raise NoVerdict(f"wrote {_MAX_LINES:,} lines with no answer")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(_STDIN))

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        self._bytes += len(data)
        if self._bytes <= _MAX_BYTES:
            (self.stderr if fd == _STDERR else self._unread).extend(cast(bytes, data))
        self._has_news.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._has_ended |= fd == _STDOUT
        self._has_news.set()

    def process_exited(self) -> None:
        self.exited.set()


@asynccontextmanager
async def running(delegate: Delegate, server: ServerProcess) -> AsyncIterator[None]:
    """Starts the delegate's command, and connects `server` to it. Raises NoVerdict if it can't be started."""
    tree = ProcessTree()
    with Watchdog(tree) as watchdog:
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: server, *delegate.command, env={**tree.environment, **delegate.env}, start_new_session=True
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise NoVerdict("could not be started", f"{delegate.command[0]}: {reason}") from None
        watchdog.guard(transport.get_pid())
        try:
            yield
        finally:
            await asyncio.to_thread(tree.running)  # remembers the descendants while they still have their parent
            server.close_stdin()
            with suppress(TimeoutError):
                await asyncio.wait_for(server.exited.wait(), _GRACE_SECONDS)
            await asyncio.to_thread(_end, tree)
            transport.close()


def _end(tree: ProcessTree) -> None:
    tree.send_signal(signal.SIGTERM)
    tree.wait(_GRACE_SECONDS)
    tree.end()
