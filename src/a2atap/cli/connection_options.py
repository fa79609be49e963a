"""The options with which `send` and `task` reach an agent."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import CheckFailed

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.client.agent_session import AgentSession
    from a2atap.protocol.encode.requests import RequestTarget


class Binding(StrEnum):
    JSONRPC = "jsonrpc"
    REST = "rest"
    GRPC = "grpc"


@dataclass(frozen=True)
class ConnectionFlags:
    header: client_options.Header = None
    binding: Annotated[
        Binding | None, typer.Option(help="Use this protocol binding. [default: the first on the card]")
    ] = None
    protocol: Annotated[
        client_options.Protocol | None, typer.Option(help="Use this version of A2A. [default: the first on the card]")
    ] = None
    allow_host: client_options.AllowHost = None
    timeout: client_options.Timeout = 300
    upstream_ca: tap_options.UpstreamCa = None
    client_cert: tap_options.ClientCert = None
    insecure: tap_options.Insecure = False
    db: client_options.OptionalDb = None

    def run[T](
        self,
        command: str,
        url: str,
        work: "Callable[[AgentSession], Awaitable[T]]",
        choose: "Callable[[Iterable[RequestTarget]], RequestTarget]" = lambda offered: next(iter(offered)),
    ) -> T:
        """Fetch the card at `url`, `choose` among the interfaces that the flags allow, and do `work` on that one."""
        from a2atap.client.agent_session import AgentSession
        from a2atap.client.discovery import AgentAddress, usable_targets
        from a2atap.client.recorded_client import RecordedClient

        address = AgentAddress.parse(url, client_options.given_headers(self.header))
        allowed = client_options.allowed_hosts(self.allow_host)

        async def connect(caller: "A2AClient") -> T:
            with StageProgress("Upgrading the recording"):
                client = RecordedClient(command, address, caller, self.db)
            with closing(client):
                with StageProgress("Fetching the card"):
                    search = await client.find_card()
                if search.card is None:
                    problem = f"there is no card: {search.why_none}.\nGive the agent's base URL, or its card's URL."
                    raise CheckFailed(client.mask(problem))
                offered = usable_targets(search.card, address.origin, allowed, self.binding, self.protocol)
                return await work(AgentSession(client, choose(offered)))

        return client_options.run_with_client(connect, self.timeout, self.upstream_ca, self.client_cert, self.insecure)
