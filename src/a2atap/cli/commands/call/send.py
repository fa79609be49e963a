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


def send(
    url: client_options.Url,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text of the message.")],
    stream: Annotated[
        bool, typer.Option("--stream", help="Use a streaming call, and show the reply as it arrives.")
    ] = False,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="JSON", help="Add a data part with this JSON to the message. Repeatable."),
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Continue the task with this id.")] = None,
    context: Annotated[
        str | None, typer.Option(metavar="ID", help="Continue the conversation with this context id.")
    ] = None,
    header: client_options.Header = None,
    binding: Annotated[
        Binding | None, typer.Option(help="Use this protocol binding. [default: the first on the card]")
    ] = None,
    protocol: Annotated[
        client_options.Protocol | None, typer.Option(help="Use this version of A2A. [default: the first on the card]")
    ] = None,
    allow_host: client_options.AllowHost = None,
    timeout: client_options.Timeout = 300,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    db: client_options.OptionalDb = None,
    as_json: AsJson = False,
) -> None:
    """Send one message to an agent, and show the reply.

    Also shows the lint findings for the call. Exits 1 if the reply is an error or the task failed.
    """
    from a2atap.client.a2a_client import parse_headers
    from a2atap.client.discovery import AgentAddress, choose_target
    from a2atap.client.recorded_client import RecordedClient
    from a2atap.model.states import BAD_STATES
    from a2atap.model.traffic import EndReason
    from a2atap.protocol import operations as op
    from a2atap.protocol.encode.requests import user_message
    from a2atap.ui.terminal.replies import ReplyView

    address, allowed = AgentAddress.parse(url, parse_headers(header or ())), client_options.allowed_hosts(allow_host)
    parts = [{"data": _parse_data(each)} for each in data or ()]
    if text or not parts:
        parts.insert(0, {"text": text})

    async def call(client: "A2AClient") -> Exit:
        with closing(RecordedClient("send", address, client, db)) as recorded:
            search = await recorded.find_card()
            if search.card is None:
                raise CheckFailed(
                    recorded.mask(
                        f"there is no card: {search.why_none}.\nGive the agent's base URL, or its card's URL."
                    )
                )
            target = choose_target(search.card, address.origin, allowed, binding, protocol)
            view = ReplyView(recorded.mask, str(target), target.url, is_live=not as_json)
            params = {"message": user_message(parts, taskId=task, contextId=context)}
            result = await recorded.call(target, op.SEND_STREAMING if stream else op.SEND, params, on_event=view.add)
            if result.ended is EndReason.UNREACHABLE:
                raise Unavailable(recorded.mask(f"cannot reach the card's interface {target.url} ({result.reason})."))
            view.finish(result.shortfall, result.duration, await recorded.take_findings())
        if result.cut_short and not result.events:
            return Exit.UNAVAILABLE
        return Exit.CHECK_FAILED if result.shortfall or result.state in BAD_STATES else Exit.OK

    raise typer.Exit(client_options.run_with_client(call, timeout, upstream_ca, client_cert, insecure))


def _parse_data(text: str) -> "Json":
    from a2atap.util import jsontext

    try:
        return jsontext.parse(text)
    except ValueError as error:
        raise BadInput(f"--data is not JSON: {error}.") from None
