"""What decides when the tap ends: a wrapped command, or a signal."""

import asyncio
import os
import shutil
import signal
import socket
import sys
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

import psutil

from a2atap.redaction.command_lines import CommandRedactor
from a2atap.server.subprocess_tap import STOP_SECONDS
from a2atap.util.errors import BadInput
from a2atap.util.process.process_tree import ProcessFilter, ProcessTree, process_group
from a2atap.util.process.watchdog import Watchdog

_STRAGGLER_SECONDS = 5
_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_command(command: Sequence[str]) -> None:
    if command and shutil.which(command[0]) is None:
        raise _cannot_run(command[0], "there is no such program, or it is not executable")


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


class ShutdownWaiter:
    def __init__(self) -> None:
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopped = asyncio.Event()
        self._has_relayed = False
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
        process_tree = ProcessTree()
        with Watchdog(process_tree) as watchdog:
            child = await _start(command, {**process_tree.environment, **variables}, aside=aside)
            watchdog.guard(child.pid)
            relay = asyncio.create_task(self._relay_signals(process_tree))
            killer = asyncio.create_task(self._kill_if_stop_is_ignored(process_tree))
            code = await child.wait()
            killer.cancel()
            if self._has_relayed:
                await asyncio.to_thread(_end_stragglers, process_tree, lambda _: True)
            elif self.was_signalled:  # by Ctrl-C, which is not meant for a browser or a daemon that the command started
                await asyncio.to_thread(_end_stragglers, process_tree, _shares_our_process_group)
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

    async def _relay_signals(self, process_tree: ProcessTree) -> None:
        """The tap stays up while the command winds down: it may have tasks to cancel."""
        while True:
            number = await self._signals.get()
            if number != signal.SIGINT or not _terminal_signals_the_command_too():
                self._has_relayed = True
                process_tree.send_signal(number)

    async def _kill_if_stop_is_ignored(self, process_tree: ProcessTree) -> None:
        await self._stopped.wait()
        await asyncio.sleep(STOP_SECONDS)
        await asyncio.to_thread(process_tree.end)

    def stop(self) -> None:
        """For a program that steers the tap. That program may have died, so the command gets a deadline."""
        self._stopped.set()
        self._signals.put_nowait(signal.SIGTERM)

    def _on_signal(self, number: int, _frame: object) -> None:
        self.was_signalled = True
        if self._loop is None:
            self._signals.put_nowait(number)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._signals.put_nowait, number)


async def _start(command: Sequence[str], environment: Mapping[str, str], *, aside: bool) -> asyncio.subprocess.Process:
    stdin, stdout = (asyncio.subprocess.DEVNULL, sys.stderr) if aside else (None, None)
    # In a terminal, the command shares the tap's process group, so that it can read input and job control works.
    # Elsewhere it has its own, or a signal to the tap's group would reach it twice.
    group = 0 if sys.platform != "win32" and _terminal_foreground() is None else None
    try:
        return await asyncio.create_subprocess_exec(
            *command, env=environment, stdin=stdin, stdout=stdout, process_group=group
        )
    except OSError as error:
        raise _cannot_run(command[0], error.strerror) from None


def _end_stragglers(process_tree: ProcessTree, is_signalled: ProcessFilter) -> None:
    """A shell dies of a signal at once, while its children may still be cancelling their tasks through the tap."""
    process_tree.wait(_STRAGGLER_SECONDS, is_signalled)
    process_tree.end(is_signalled)


def _shares_our_process_group(process: psutil.Process) -> bool:
    return process_group(process.pid) == process_group(os.getpid())


def _heeds(number: int) -> bool:
    """False under nohup."""
    return signal.getsignal(number) != signal.SIG_IGN


def _terminal_foreground() -> int | None:
    """The process group to which the terminal sends Ctrl-C. None if this process has no terminal."""
    if sys.platform != "win32":
        with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno())
    return None


def _terminal_signals_the_command_too() -> bool:
    return sys.platform == "win32" or _terminal_foreground() == process_group(os.getpid())


def _cannot_run(program: str, reason: str | None) -> BadInput:
    """What was taken for the program may be `KEY=secret`, or a whole command in quotes."""
    return BadInput(f"cannot run {CommandRedactor().line([program])}: {reason}.")
