"""Checks pasted documents in a process of its own.

Applying a pasted schema can take very long, and a thread can't be stopped. So the server sends each document to
this module, run as a program, and kills it if no answer comes. Requests and answers are lines of JSON.
"""

import asyncio
import faulthandler
import json
import sys
from asyncio.subprocess import Process
from contextlib import suppress

from a2atap.client.output_masker import OutputMasker
from a2atap.model.runs import RunConfig
from a2atap.util.errors import BadInput, Unavailable, name_fault
from a2atap.util.process.own_modules import start_module
from a2atap.util.values import Json, Object
from a2atap.viewmodel.serialize import to_json
from a2atap.web.check.documents import check_document
from a2atap.web.context import WebContext

SECONDS = 10


class DocumentWorker:
    """Starts the process when it is first needed, and again after it has been killed."""

    def __init__(self, context: WebContext) -> None:
        self._secrets = {"redact": context.config.redact, "secret_env": context.config.secret_env}
        self._process: Process | None = None
        self._turn = asyncio.Lock()
        context.on_shutdown.push_async_callback(self._stop)

    async def check(self, **document: Json) -> Object:
        """Takes the arguments of `check_document` other than `mask`, and returns its result as JSON."""
        async with self._turn:
            try:
                answer = await self._ask(json.dumps({"document": document, "secrets": self._secrets}))
            except TimeoutError:
                await self._stop()
                raise BadInput(f"checking this document takes more than the limit of {SECONDS} s.") from None
            except (OSError, EOFError, asyncio.LimitOverrunError):
                await self._stop()
                raise Unavailable("the process that checks documents has ended. Try again.") from None
        if "fault" in answer:
            raise Unavailable(f"there was a fault in a2atap: {answer['fault']}.")
        return answer

    async def _ask(self, request: str) -> Object:
        process = self._process = self._process or await _start()
        assert process.stdin and process.stdout
        async with asyncio.timeout(SECONDS):
            process.stdin.write(f"{request}\n".encode())
            return dict(json.loads(await process.stdout.readuntil()))

    async def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


async def _start() -> Process:
    process = await start_module(__name__)
    assert process.stdout
    await process.stdout.readline()  # so that its imports don't count against the first document
    return process


def _serve() -> None:
    """Answers each line of stdin, until that closes."""
    print(flush=True)
    for request in map(json.loads, sys.stdin):
        faulthandler.dump_traceback_later(2 * SECONDS, exit=True)  # in case the server has died and can't end us
        try:
            mask = OutputMasker(RunConfig("check", **request["secrets"]))
            answer = to_json(check_document(**request["document"], mask=mask))
        except Exception as error:
            answer = to_json({"fault": name_fault(error)})
        faulthandler.cancel_dump_traceback_later()
        print(answer, flush=True)


if __name__ == "__main__":
    _serve()
