"""What decides when the tap ends: a wrapped command, or a signal."""

import asyncio
import os
import shutil
import signal
import socket
import sys
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from a2atap.model.errors import BadInput

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_command(command: Sequence[str]) -> None:
    if command and shutil.which(command[0]) is None:
        raise BadInput(f"cannot run {command[0]}: there is no such program, or it is not executable.")


@contextmanager
def woken_by_signals(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """A handler runs only between bytecodes, so a loop that is falling asleep would sleep through its signal."""
    with ExitStack() as stack:
        if sys.platform != "win32":  # whose loop sees to this itself
            bell, ear = map(stack.enter_context, socket.socketpair())
            bell.setblocking(False)
            loop.add_reader(ear, ear.recv, 4096)
            stack.callback(loop.remove_reader, ear)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False))
        yield


class Lifetime:
    def __init__(self) -> None:
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.was_signalled = False

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        caught = [number for number in _STOPPING if number != getattr(signal, "SIGHUP", None) or _heeds(number)]
        previous = {number: signal.signal(number, self._on_signal) for number in caught}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    async def wait(self, command: Sequence[str], variables: Mapping[str, str], *, aside: bool = False) -> int:
        """Until the command has ended or, without one, until a signal. Returns the exit code.

        `aside` keeps the command off stdin and stdout, which are then another program's line to the tap.
        """
        self._loop = asyncio.get_running_loop()
        if not command or not self._signals.empty():
            number = await self._signals.get()
            return 128 + number if command else 0
        try:
            stdin, stdout = (asyncio.subprocess.DEVNULL, sys.stderr) if aside else (None, None)
            child = await asyncio.create_subprocess_exec(
                *command, env={**os.environ, **variables}, stdin=stdin, stdout=stdout
            )
        except OSError as error:
            raise BadInput(f"cannot run {command[0]}: {error.strerror}.") from None
        relay = asyncio.create_task(self._relay_signals(child))
        code = await child.wait()
        relay.cancel()
        return code if code >= 0 else 128 - code

    async def wait_for(self, work: Awaitable[None]) -> int:
        """As `wait`, for work in this process. A signal cancels it, and it gets to clear up."""
        self._loop = asyncio.get_running_loop()
        working, signalled = asyncio.ensure_future(work), asyncio.create_task(self._signals.get())
        await asyncio.wait([working, signalled], return_when=asyncio.FIRST_COMPLETED)
        signalled.cancel()
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working
            return 0
        return 128 + signalled.result()

    async def _relay_signals(self, child: asyncio.subprocess.Process) -> None:
        """The tap stays up while the command winds down: it may have tasks to cancel."""
        with suppress(ProcessLookupError):
            while True:
                number = await self._signals.get()
                if child.returncode is None and (number != signal.SIGINT or not _terminal_signals_the_command_too()):
                    os.kill(child.pid, number)  # send_signal might collect the exit code, and asyncio then says 255

    def stop(self) -> None:
        self._signals.put_nowait(signal.SIGTERM)

    def _on_signal(self, number: int, _frame: object) -> None:
        self.was_signalled = True
        if self._loop is None:
            self._signals.put_nowait(number)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._signals.put_nowait, number)


def _heeds(number: int) -> bool:
    """False under nohup."""
    return signal.getsignal(number) != signal.SIG_IGN


def _terminal_signals_the_command_too() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
