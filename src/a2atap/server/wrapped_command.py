"""Runs the wrapped command and handles signals, which between them decide when the tap stops."""

import asyncio
import os
import re
import shutil
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from subprocess import SubprocessError

import psutil

from a2atap.redaction.command_lines import CommandRedactor
from a2atap.server.subprocess_tap import STDOUT_VARIABLE, STOP_SECONDS
from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.process.process_tree import ProcessFilter, ProcessTree, process_group
from a2atap.util.process.watchdog import Watchdog

_STRAGGLER_SECONDS = 5
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_command(command: Sequence[str]) -> None:
    if command and shutil.which(command[0]) is None:
        raise _cannot_run(command[0], _why_not_a_program(command[0]))


def _why_not_a_program(word: str) -> str:
    if os.path.isfile(word):  # noqa: PTH113 (never raises)
        problem = "it is not executable" if os.sep in word or not os.access(word, os.X_OK) else "it is not on the PATH"
        return f"{problem}.\nGive an executable's path, or start with an interpreter, as in -- python my_agent.py"
    if re.match(r"https?://", word):
        return "it is a URL, and not a program.\nTo record the calls to that peer, put --reverse in front of it"
    if re.match(r"\w+=", word):
        return "there is no such program.\nSet the variable in front of a2atap, or start the command with `env`"
    if " " in word:
        return "there is no such program.\nLeave out the quotes around the whole command, or give it to `sh -c`"
    return "there is no such program"


@contextmanager
def woken_by_signals(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Makes signals wake the event loop. Otherwise one that arrives just before the loop blocks goes unhandled."""
    with ExitStack() as stack:
        if sys.platform != "win32":  # on Windows, the loop does this itself
            sender, receiver = map(stack.enter_context, socket.socketpair())
            sender.setblocking(False)
            loop.add_reader(receiver, receiver.recv, 4096)
            stack.callback(loop.remove_reader, receiver)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False))
        yield


class ShutdownWaiter:
    def __init__(self) -> None:
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopped = asyncio.Event()
        self._has_relayed = False
        self.was_signalled = False
        self.before_relaying: Callable[[], None] = lambda: None
        """Called when a signal tells the command to stop, which it may not do while it waits for a call."""

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        caught = [
            number for number in _STOP_SIGNALS if number != getattr(signal, "SIGHUP", None) or _is_handled(number)
        ]
        previous = {number: signal.signal(number, self._on_signal) for number in caught}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    async def wait(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        *,
        detach_stdio: bool = False,
        before_exec: Callable[[], None] | None = None,
    ) -> int:
        """Runs the command to its end or, if there is none, waits for a signal. Returns the exit code.

        `detach_stdio` keeps the command off stdin and stdout, for when they are the tap's control channel.
        `before_exec` is called in the command's process.
        """
        self._loop = asyncio.get_running_loop()
        if not command or not self._signals.empty():
            number = await self._signals.get()
            return 128 + number if command else 0
        tree = ProcessTree()
        with Watchdog(tree) as watchdog:
            child = await _start(command, {**tree.environment, **variables}, before_exec, detach_stdio=detach_stdio)
            watchdog.guard(child.pid)
            relay = asyncio.create_task(self._relay_signals(tree))
            killer = asyncio.create_task(self._kill_if_stop_is_ignored(tree))
            code = await child.wait()
            killer.cancel()
            if self._has_relayed:
                await asyncio.to_thread(_end_stragglers, tree, lambda _: True)
            elif self.was_signalled:  # by Ctrl-C, which is not meant for a browser or a daemon that the command started
                await asyncio.to_thread(_end_stragglers, tree, _shares_our_process_group)
            relay.cancel()
        return code if code >= 0 else 128 - code

    async def wait_for(self, work: Awaitable[None]) -> int:
        """Like `wait`, for a coroutine in this process. A signal cancels it, and its clean-up is awaited."""
        self._loop = asyncio.get_running_loop()
        working, signalled = asyncio.ensure_future(work), asyncio.create_task(self._signals.get())
        await asyncio.wait([working, signalled], return_when=asyncio.FIRST_COMPLETED)
        signalled.cancel()
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working
            return 0
        return 128 + signalled.result()

    async def _relay_signals(self, tree: ProcessTree) -> None:
        """Forwards signals to the command. The tap stays up meanwhile, since the command may have tasks to cancel."""
        while True:
            number = await self._signals.get()
            self.before_relaying()
            if number != signal.SIGINT or not _terminal_signals_the_command_too():
                self._has_relayed = True
                tree.send_signal(number)

    async def _kill_if_stop_is_ignored(self, tree: ProcessTree) -> None:
        await self._stopped.wait()
        await asyncio.sleep(STOP_SECONDS)
        await asyncio.to_thread(tree.end)

    def stop(self) -> None:
        """Stops the tap for its controlling program. That may have died, so the command is killed if it won't exit."""
        self._stopped.set()
        self._signals.put_nowait(signal.SIGTERM)

    def _on_signal(self, number: int, _frame: object) -> None:
        self.was_signalled = True
        if self._loop is None:
            self._signals.put_nowait(number)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._signals.put_nowait, number)


async def _start(
    command: Sequence[str],
    environment: Mapping[str, str],
    before_exec: Callable[[], None] | None,
    *,
    detach_stdio: bool,
) -> asyncio.subprocess.Process:
    stdin, stdout = (asyncio.subprocess.DEVNULL, sys.stderr) if detach_stdio else (None, None)
    environment = dict(environment)
    own_stdout = environment.pop(STDOUT_VARIABLE, None) if detach_stdio else None
    # In a terminal, the command shares the tap's process group, so that it can read input and job control works.
    # Elsewhere it has its own, or a signal to the tap's group would reach it twice.
    group = 0 if sys.platform != "win32" and _terminal_foreground() is None else None
    try:
        with Path(own_stdout).open("a") if own_stdout else nullcontext(stdout) as output:
            return await asyncio.create_subprocess_exec(
                *command, env=environment, stdin=stdin, stdout=output, process_group=group, preexec_fn=before_exec
            )
    except OSError as error:
        raise _cannot_run(command[0], error.strerror) from None
    except SubprocessError:
        raise Unavailable("--isolate could not move the command into its namespace, so it was not run.") from None


def _end_stragglers(tree: ProcessTree, is_signalled: ProcessFilter) -> None:
    """Waits for the command's children, then ends them. They may outlive a shell, cancelling tasks through the tap."""
    tree.wait(_STRAGGLER_SECONDS, is_signalled)
    tree.end(is_signalled)


def _shares_our_process_group(process: psutil.Process) -> bool:
    return process_group(process.pid) == process_group(os.getpid())


def _is_handled(number: int) -> bool:
    """False if the signal is ignored, as SIGHUP is under nohup."""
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
    """Builds the error with `program` redacted: it may really be `KEY=secret`, or a whole command in quotes."""
    return BadInput(f"cannot run {CommandRedactor().line([program])}: {reason}.")
