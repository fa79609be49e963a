"""`a2atap send`."""

from contextlib import closing
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.options import AsJson
from a2atap.util.errors import BadInput, CheckFailed, Exit, Unavailable

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.util.values import Json


class Binding(StrEnum):
    JSONRPC = "jsonrpc"
    REST = "rest"
    GRPC = "grpc"


class Protocol(StrEnum):
    CURRENT = "1.0"
    OLDER = "0.3"


def send(
    url: client_options.Url,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message.")],
    stream: Annotated[bool, typer.Option("--stream", help="Stream the reply.")] = False,
    data: Annotated[list[str] | None, typer.Option(metavar="JSON", help="Add a data part. Repeatable.")] = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Go on with this task.")] = None,
    context: Annotated[str | None, typer.Option(metavar="ID", help="Stay in this conversation.")] = None,
    header: client_options.Header = None,
    binding: Annotated[Binding | None, typer.Option(help="[default: the card's first]")] = None,
    protocol: Annotated[Protocol | None, typer.Option(help="[default: the card's first]")] = None,
    allow_host: client_options.AllowHost = None,
    timeout: client_options.Timeout = 300,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    db: client_options.OptionalDb = None,
    as_json: AsJson = False,
) -> None:
    """Send one message, and show the reply and its findings. Exits 1 if it is an error, or the task failed."""
    from a2atap.client.a2a_client import parse_headers
    from a2atap.client.discovery import AgentAddress, choose_target
    from a2atap.client.recorded_client import RecordedClient
    from a2atap.model.states import BAD_STATES
    from a2atap.model.traffic import EndReason
    from a2atap.protocol import operations as op
    from a2atap.protocol.encode.requests import user_message
    from a2atap.ui.terminal.replies import ReplyView

    address, allowed = AgentAddress.parse(url, parse_headers(header or ())), client_options.allowed_hosts(allow_host)
    parts = [{"text": text}] * bool(text or not data) + [{"data": _parsed(each)} for each in data or ()]

    async def call(caller: "A2AClient") -> Exit:
        with closing(RecordedClient("send", address, caller, db)) as visit:
            search = await visit.find_card()
            if search.card is None:
                raise CheckFailed(
                    visit.mask(f"there is no card: {search.why_none}.\nGive the agent's base URL, or its card's.")
                )
            target = choose_target(search.card, address.origin, allowed, binding, protocol)
            view = ReplyView(visit.mask, str(target), target.url, is_live=not as_json)
            params = {"message": user_message(parts, taskId=task, contextId=context)}
            outcome = await visit.call(target, op.SEND_STREAMING if stream else op.SEND, params, on_event=view.add)
            if outcome.ended is EndReason.UNREACHABLE:
                raise Unavailable(visit.mask(f"cannot reach the card's interface {target.url} ({outcome.reason})."))
            view.finish(outcome.shortfall, outcome.duration, await visit.take_findings())
        if outcome.cut_short and not outcome.events:
            return Exit.UNAVAILABLE
        return Exit.CHECK_FAILED if outcome.shortfall or outcome.state in BAD_STATES else Exit.OK

    raise typer.Exit(client_options.with_caller(call, timeout, upstream_ca, client_cert, insecure))


def _parsed(text: str) -> "Json":
    from a2atap.util import jsontext

    try:
        return jsontext.parse(text)
    except ValueError as error:
        raise BadInput(f"--data is not JSON: {error}.") from None
