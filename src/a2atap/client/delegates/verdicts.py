"""Asks a delegate's tool for its verdict, and words the outcome with no secret in it."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from a2atap.client.delegates.config import Delegate
from a2atap.client.delegates.process import NoVerdict, ServerProcess, running
from a2atap.client.output_masker import OutputMasker
from a2atap.model.fingerprints import MIN_SECRET_LENGTH
from a2atap.model.runs import RunConfig
from a2atap.redaction.rules import is_credential_name
from a2atap.util import jsontext
from a2atap.util.text import elapsed, one_line
from a2atap.util.values import Object, get_in

_WIDTH = 400
_MASKED_CHARACTERS = 50_000
"""Far more is masked than is shown, so that the cut falls in no secret that is shown."""


class Verdict(StrEnum):
    OK = "ok"
    VIOLATION = "violation"
    REJECTED = "rejected"


class Judgement(NamedTuple):
    verdict: Verdict | None
    """None if the server is at fault."""
    message: str


async def judge(delegate: Delegate, tool: str, arguments: Object, mask: Callable[[str], str]) -> Judgement:
    """`mask` hides the secrets that the caller knows of."""
    from a2atap.client.delegates.session import call_tool

    server, quoter = ServerProcess(), _Quoter(delegate, arguments, mask)
    try:
        async with running(delegate, server), asyncio.timeout(delegate.seconds):
            text, is_error = await call_tool(server, tool, arguments)
        verdict = Verdict.REJECTED if is_error else _verdict_in(text)
        return Judgement(verdict, f"{tool} gave the verdict {verdict}{quoter.start(text)}")
    except TimeoutError:
        problem = f"gave no answer within {elapsed(delegate.seconds)}. --mcp-timeout gives it longer"
    except NoVerdict as error:
        problem = f"{error}{quoter.start(error.quote)}"
    stderr = quoter.end(server.stderr.decode("utf-8", "replace"))
    return Judgement(None, f"the MCP server {problem}" + (f"\nIts stderr ends: {stderr}" if stderr else ""))


def _verdict_in(text: str) -> Verdict:
    with suppress(ValueError):
        if isinstance(is_ok := get_in(jsontext.parse(text), "ok"), bool):
            return Verdict.OK if is_ok else Verdict.VIOLATION
    raise NoVerdict("did not answer with a JSON object whose `ok` is true or false", text)


class _Quoter:
    """Makes a short, masked line of a server's text, which may repeat its environment, command or arguments."""

    def __init__(self, delegate: Delegate, arguments: Object, callers_mask: Callable[[str], str]) -> None:
        self._mask, self._callers_mask = OutputMasker(RunConfig("card")), callers_mask
        inherited = [value for name, value in os.environ.items() if is_credential_name(name.lower())]
        values = [value.strip() for value in (*delegate.env.values(), *inherited)]
        secrets = [each for each in values if len(each) >= MIN_SECRET_LENGTH and not os.path.exists(each)]  # noqa: PTH110
        self._mask.add_secrets([], secrets)
        self._mask.document(jsontext.dump(arguments))

    def start(self, text: str) -> str:
        """Returns the start of the text after a colon, or nothing if there is no text."""
        line = one_line(self._masked(text[:_MASKED_CHARACTERS]), _WIDTH)
        return line and f": {line}"

    def end(self, text: str) -> str:
        return one_line(self._masked(text[-_MASKED_CHARACTERS:]).rstrip()[-_WIDTH:], 2 * _WIDTH)

    def _masked(self, text: str) -> str:
        return self._callers_mask(self._mask(self._mask.document(text)))
