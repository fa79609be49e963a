"""What the commands that call a peer themselves have in common."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.util.hosts import HostList

Url = Annotated[str, typer.Argument(metavar="URL", help="The agent's base URL, or its card's.")]
Header = Annotated[
    list[str] | None,
    typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="Send this to the agent. Repeatable."),
]
Timeout = Annotated[float, typer.Option("--timeout", metavar="SECONDS", min=0.1, max=86400, help="For each call.")]
AllowHost = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="HOST", help="Call this host too, if the card names it. Repeatable."),
]
OptionalDb = Annotated[Path | None, typer.Option("--db", metavar="PATH", help="Add the calls to this recording.")]
Jwks = Annotated[
    str | None, typer.Option("--jwks", metavar="FILE|URL", help="Keys that you trust. A card must be signed by one.")
]


def with_caller[T](
    work: "Callable[[A2AClient], Awaitable[T]]",
    seconds: float,
    ca_file: Path | None = None,
    client_cert: Path | None = None,
    insecure: bool = False,
) -> T:
    import asyncio

    from a2atap.client.a2a_client import A2AClient
    from a2atap.client.transports import tls_context

    async def run() -> T:
        async with aclosing(A2AClient(tls_context(ca_file, client_cert, insecure=insecure), seconds)) as caller:
            return await work(caller)

    return asyncio.run(run())


def allowed_hosts(words: list[str] | None) -> "HostList":
    from a2atap.util.hosts import HostList

    if unreadable := (hosts := HostList(words or ())).unreadable:
        raise BadInput(f"--allow-host {unreadable[0]} is not a host, host:port or network.")
    return hosts
