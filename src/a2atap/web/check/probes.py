"""Runs a probe for the page, and tells it of each check as it starts and ends."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Annotated, Literal

from pydantic import Field

from a2atap.client.a2a_client import A2AClient, parse_headers
from a2atap.client.discovery import AgentAddress
from a2atap.client.recorded_client import RecordedClient
from a2atap.export.reports import Report, as_html
from a2atap.model.checks import Check
from a2atap.model.findings import Severity
from a2atap.model.runs import RunConfig
from a2atap.probe.context import FIXED_TEXT, Settings
from a2atap.probe.plan import ProbePlan
from a2atap.probe.runner import ProbeRunner, Progress
from a2atap.server.config import WebConfig
from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.hosts import HostList
from a2atap.util.tls import tls_context
from a2atap.util.values import Object
from a2atap.viewmodel.checks import describe_check, tally
from a2atap.web.context import WebContext
from a2atap.web.routing import Input

_MOST_AT_ONCE = 4
_PUSH_ADDRESS = ("127.0.0.1", 0)


class ProbeRequest(Input):
    url: Annotated[str, Field(max_length=8000)]
    is_full: bool = False
    headers: Annotated[str, Field(max_length=100_000)] = ""
    """One on each line."""
    protocol: Literal["1.0", "0.3"] | None = None
    text: str = ""
    slow_text: str = ""
    allowed_hosts: str = ""
    timeout: Annotated[float, Field(ge=0.1, le=3600)] = 30
    retries: Annotated[int, Field(ge=0, le=10)] = 0
    fails_on_warnings: bool = False
    is_recorded: bool = False


async def new_client(config: WebConfig, seconds: float) -> A2AClient:
    """Returns a client with the trust that the command line gave. Loading certificates blocks, so it uses a thread."""
    tls = config.tls
    return await asyncio.to_thread(
        lambda: A2AClient(tls_context(tls.ca_file, tls.client_cert, insecure=tls.insecure), seconds)
    )


class Probes:
    """The probes that are running. One that was stopped stays until it has cancelled the tasks that it started."""

    def __init__(self, context: WebContext) -> None:
        self._config = context.config
        self._running: set[asyncio.Task[None]] = set()

    async def updates(self, request: ProbeRequest) -> AsyncGenerator[Object]:
        """Yields `progress`, each `check` with the `tally`, and last the `report`. Closing it stops the probe."""
        if len(self._running) >= _MOST_AT_ONCE:
            raise Unavailable(f"{_MOST_AT_ONCE} probes are running already. Wait for one to end.")
        updates: asyncio.Queue[Object | None] = asyncio.Queue()
        task = asyncio.create_task(_probe(self._config, request, updates.put_nowait))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: updates.put_nowait(None))
        try:
            while update := await updates.get():
                yield update
            await task
        finally:
            task.cancel()


async def _probe(config: WebConfig, request: ProbeRequest, send: Callable[[Object], None]) -> None:
    lines = filter(None, map(str.strip, request.headers.split("\n")))
    address, allowed = (
        AgentAddress.parse(request.url, parse_headers(lines, "header")),
        HostList([request.allowed_hosts]),
    )
    if allowed.unreadable:
        raise BadInput(f"{allowed.unreadable[0]} is not a host, host:port or network.")
    settings = Settings(request.text or FIXED_TEXT, request.slow_text or request.text or FIXED_TEXT)
    fail_on = Severity.WARNING if request.fails_on_warnings else Severity.ERROR
    plan = ProbePlan(version=request.protocol, retries=request.retries, fail_on=fail_on)
    setup = RunConfig("probe", redact=config.redact, secret_env=config.secret_env)
    checks: list[Check] = []

    def on_check(check: Check) -> None:
        checks.append(check)
        send({"check": describe_check(check), "tally": tally(checks)})

    def on_progress(progress: Progress) -> None:
        send({"progress": progress._asdict()})

    async with aclosing(await new_client(config, request.timeout)) as caller:
        db = config.db if request.is_recorded else None
        client = await asyncio.to_thread(RecordedClient, setup, address, caller, db)
        try:
            runner = ProbeRunner(client, settings, allowed, on_check, plan, on_progress)
            await (runner.full(_PUSH_ADDRESS) if request.is_full else runner.quick())
        finally:
            await asyncio.to_thread(client.close)
    subject = client.mask(address.url.partition("?")[0])  # a query may hold a key under any name
    report = Report("probe" if request.is_full else "probe --quick", subject, checks)
    send({"report": as_html(report), "run": client.run if db else None})
