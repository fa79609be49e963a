"""The control channel: JSON lines with which the program that started the tap, or its web page, controls it."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import IO, TYPE_CHECKING

from a2atap.model.action_catalog import READY_MADE
from a2atap.pipeline.chain import Pipeline
from a2atap.pipeline.results import RunResults
from a2atap.util.errors import BadInput, TapError
from a2atap.util.text import escape_controls
from a2atap.util.urls import Origin
from a2atap.util.userfiles.pasted import without_variables
from a2atap.util.values import Json

if TYPE_CHECKING:
    from a2atap.pipeline.breakpoints.registry import BreakpointRegistry

type ControlCommands = Mapping[str, Callable[[Json], Awaitable[Json]]]


async def serve_control(greeting: Json, commands: ControlCommands, on_close: Callable[[], None]) -> None:
    """Prints `greeting`, and then answers the commands on stdin.

    Calls `on_close` when stdin closes: the controlling program has gone, and the tap must not outlive it.
    """

    def send(answer: Json) -> None:
        print(json.dumps(answer), flush=True)

    send({"result": greeting})
    await answer_commands(commands, sys.stdin, send)
    on_close()


async def answer_commands(commands: ControlCommands, requests: IO[str], send: Callable[[Json], None]) -> None:
    """Answers each {COMMAND: ARGUMENT} line with {"result": ...} or {"error": ...}, until `requests` closes."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        # A copy, or this thread would hold a lock on stdin that Python needs in order to exit.
        with suppress(RuntimeError), os.fdopen(os.dup(requests.fileno()), "rb") as stream:
            for line in stream:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        [(name, argument)] = json.loads(line).items()
        try:
            answer = {"result": await commands[name](argument)}
        except TapError as error:
            answer = {"error": str(error)}
        send(answer)


def report_end(outcome: Json) -> None:
    """Prints the last line, {"end": outcome}, unless the controlling program has gone."""
    with suppress(OSError):
        os.write(sys.stdout.fileno(), json.dumps({"end": outcome}).encode() + b"\n")


def control_commands(pipeline: Pipeline, results: RunResults, status: Json) -> ControlCommands:
    rewriter = pipeline.options.rewriter
    assert rewriter

    async def get_status(_: None) -> Json:
        return status

    async def check(at_end: bool) -> None:
        errors = list(dict.fromkeys(map(str, results.misses)))
        if at_end and not errors:
            errors = results.errors()
        if errors:
            raise BadInput(escape_controls("\n".join(errors)))

    async def warnings(_: None) -> list[str]:
        return results.match_warnings()

    async def uncaptured(_: None) -> list[str]:
        return list(results.uncaptured)

    async def is_listener(origin: tuple[str, str, int]) -> bool:
        return pipeline.listener_at(Origin(*origin)) is not None

    async def add_secrets(secrets: tuple[list[str], list[str]]) -> None:
        pipeline.add_secrets(*secrets)

    async def rewrite(rule: str) -> None:
        rewriter.add(rewriter.reader.parse(rule))

    async def rules(peer: str) -> dict[str, bool]:
        """Returns whether each rule is on for a peer: the run's own rules, and then the ready-made faults."""
        given = {rule.name: rule.is_on_for(peer) for rule in rewriter.rules}
        return given | {fault: False for fault in READY_MADE if fault not in given}

    async def peers(_: None) -> list[str]:
        return list(dict.fromkeys([*status["peers"], *sorted(results.called_peers)]))

    async def switch(setting: tuple[str, str, bool]) -> None:
        rewriter.switch(*setting)

    commands: ControlCommands = {
        "status": get_status,
        "save": lambda _: pipeline.settle(),
        "check": check,
        "warnings": warnings,
        "uncaptured": uncaptured,
        "is_listener": is_listener,
        "add_secrets": add_secrets,
        "rules": rules,
        "switch": switch,
        "peers": peers,
        **(_breakpoint_commands(pipeline.options.breakpoints) if pipeline.options.breakpoints else {}),
    }
    # Text that is typed in a UI can't read the environment. Only the pytest plugin sends `rewrite`, with a test's rule.
    return {name: partial(_without_variables, each) for name, each in commands.items()} | {"rewrite": rewrite}


async def _without_variables(command: Callable[[Json], Awaitable[Json]], argument: Json) -> Json:
    with without_variables():
        return await command(argument)


def _breakpoint_commands(registry: "BreakpointRegistry") -> ControlCommands:
    async def held(_: None) -> Json:
        return [{"id": number, **item.summary()} for number, item in registry.held.items()]

    async def held_item(number: int) -> Json:
        item = registry.item(number)
        return {"id": number, **item.summary(), **item.content.detail, "faults": registry.faults_for(item)}

    async def release(options: Json) -> str | None:
        return registry.release(**options)

    async def inject(choice: tuple[int, str]) -> None:
        registry.inject(*choice)

    async def breakpoints(_: None) -> Json:
        listed = registry.breakpoints.items()
        return [{"id": number, "text": escape_controls(each.rule.name), "is_on": each.is_on} for number, each in listed]

    async def add(text: str) -> None:
        registry.add(text)

    async def switch(setting: tuple[int, bool]) -> None:
        registry.switch(*setting)

    async def remove(number: int) -> None:
        registry.remove(number)

    return {
        "held": held,
        "held_item": held_item,
        "release": release,
        "inject": inject,
        "breakpoints": breakpoints,
        "add_breakpoint": add,
        "switch_breakpoint": switch,
        "remove_breakpoint": remove,
    }
