"""The behaviour of `mock --exec`, which runs a command for each message."""

import asyncio
import base64
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast, override

from a2atap.mock.behaviour import Received
from a2atap.mock.task import MockTask, Work
from a2atap.util.process.process_tree import ProcessTree
from a2atap.util.process.watchdog import Watchdog
from a2atap.util.text import encodable
from a2atap.util.values import Object

MAX_RUNNING = 32
OUTPUT_BYTES = 8 * 2**20
_NOT_STARTED = {126: "it is not executable", 127: "it was not found"}
"""What a POSIX shell means by these exit codes."""


class _CommandFailed(Exception):
    """Its text is the end of a sentence about the command. It quotes neither the command nor its output."""


class CommandBehaviour:
    """Gives a message's text to a shell command on stdin, and completes the task with its stdout."""

    def __init__(self, command: str, seconds: float) -> None:
        self._command, self._seconds = command, seconds
        self._slots = asyncio.Semaphore(MAX_RUNNING)
        self._all_commands = ProcessTree()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Makes sure that no command outlives the block, even if a2atap is killed."""
        with Watchdog(self._all_commands):
            yield
            self._all_commands.end()

    def respond(self, received: Received) -> Work:
        return partial(self._answer, encodable(received.text).encode())

    async def _answer(self, stdin: bytes, task: MockTask) -> None:
        try:
            async with self._slots:
                output = await self._run(stdin)
        except _CommandFailed as failure:
            task.set_state("failed", f"The command {failure}.")
        else:
            task.add_chunk([_as_part(output)])
            task.set_state("completed")

    async def _run(self, stdin: bytes) -> bytes:
        tree = ProcessTree()
        try:
            code, output = await self._communicate(tree, stdin)
        except TimeoutError:
            raise _CommandFailed(f"timed out after {self._seconds:g} s, and was ended") from None
        except OSError as error:
            raise _CommandFailed(f"could not be started: {error.strerror}") from None
        if len(output) > OUTPUT_BYTES:
            raise _CommandFailed(f"printed more than the limit of {OUTPUT_BYTES // 2**20} MiB, and was ended")
        if code in _NOT_STARTED:
            raise _CommandFailed(f"exited with code {code}: {_NOT_STARTED[code]}")
        if code:
            raise _CommandFailed(f"exited with code {code}" if code > 0 else f"was ended by signal {-code}")
        return output

    async def _communicate(self, tree: ProcessTree, stdin: bytes) -> tuple[int, bytes]:
        transport = None
        try:
            transport, output = await asyncio.get_running_loop().subprocess_shell(
                _Output,
                self._command,
                stderr=None if sys.stderr.isatty() else subprocess.DEVNULL,  # a log file would keep its secrets
                env=self._all_commands.environment | tree.environment,
                start_new_session=True,
            )
            tree.add_command(transport.get_pid())
            pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            pipe.write(stdin)
            pipe.close()
            # Only the command's own time counts. The search for what it left behind is slow on a busy machine.
            await asyncio.wait_for(output.is_over.wait(), self._seconds)
            await _end(tree)  # a process that it left in the background would hold its stdout open
            await asyncio.wait_for(output.is_closed.wait(), self._seconds)
            return transport.get_returncode() or 0, bytes(output.data)
        except (asyncio.CancelledError, TimeoutError):
            await _end(tree)
            raise
        finally:
            if transport:
                transport.close()


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.data = bytearray()
        self.is_over = asyncio.Event()
        """Set when the command has exited, or has printed too much."""
        self.is_closed = asyncio.Event()

    @override
    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self.data) <= OUTPUT_BYTES:
            self.data += data
        if len(self.data) > OUTPUT_BYTES:
            self.is_over.set()

    @override
    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.is_closed.set()

    @override
    def process_exited(self) -> None:
        self.is_over.set()


async def _end(tree: ProcessTree) -> None:
    await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, tree.end))


def _as_part(output: bytes) -> Object:
    try:
        return {"text": output.decode()}
    except UnicodeDecodeError:
        return {"raw": base64.b64encode(output).decode(), "mediaType": "application/octet-stream"}
