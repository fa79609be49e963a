"""Options and helpers for the commands that call an agent themselves, such as `send` and `probe`."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.util.errors import BadInput
from a2atap.util.process.startup import end_startup

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.model.traffic import Headers
    from a2atap.util.hosts import HostList


class Protocol(StrEnum):
    CURRENT = "1.0"
    OLDER = "0.3"


Url = Annotated[str, typer.Argument(metavar="URL", help="The agent's base URL, or the URL of its agent card.")]
Header = Annotated[
    list[str] | None,
    typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="Send this HTTP header to the agent. Repeatable."),
]
Timeout = Annotated[
    float,
    typer.Option("--timeout", metavar="SECONDS", min=0.1, max=86400, help="Give up on a call after this many seconds."),
]
McpDelegates = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Start the MCP servers in this file, and have them check extensions."),
]
McpTimeout = Annotated[
    float,
    typer.Option(metavar="SECONDS", min=0.1, max=86400, help="Give an MCP server this long to start and answer."),
]
Retries = Annotated[
    int,
    typer.Option("--retries", metavar="N", min=0, max=10, help="Repeat a check that got no answer, up to N times."),
]
AllowHost = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host",
        metavar="HOST",
        help="Allow calls to this host when the card lists an interface there. Repeatable.",
    ),
]
OptionalDb = Annotated[
    Path | None,
    typer.Option("--db", metavar="PATH", help="Save the calls in this recording. Without it, they are not saved."),
]
Jwks = Annotated[
    str | None,
    typer.Option(
        "--jwks", metavar="FILE|URL", help="Require agent cards to be signed by one of these keys (a JWK or a JWK set)."
    ),
]


def run_with_client[T](
    work: "Callable[[A2AClient], Awaitable[T]]",
    seconds: float,
    ca_file: Path | None = None,
    client_cert: Path | None = None,
    insecure: bool = False,
) -> T:
    """Run `work` in a new event loop with an `A2AClient`, and close the client afterwards."""
    import asyncio

    from a2atap.client.a2a_client import A2AClient
    from a2atap.util.tls import tls_context

    async def run() -> T:
        async with aclosing(A2AClient(tls_context(ca_file, client_cert, insecure=insecure), seconds)) as client:
            return await work(client)

    end_startup()
    return asyncio.run(run())


def given_headers(words: list[str] | None) -> "Headers":
    """Parse --header, and warn of each value that can't be kept secret."""
    from a2atap.client.a2a_client import parse_headers
    from a2atap.client.output_masker import short_value_warnings

    headers = parse_headers(words or ())
    for warning in short_value_warnings(headers):
        print(f"a2atap: {warning}", file=sys.stderr)
    return headers


def allowed_hosts(words: list[str] | None) -> "HostList":
    from a2atap.util.hosts import HostList

    if unreadable := (hosts := HostList(words or ())).unreadable:
        raise BadInput(f"--allow-host {unreadable[0]} is not a host, host:port or network.")
    return hosts
