"""`a2atap send`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import client_options
from a2atap.cli.connection_options import ConnectionFlags
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.options import AsJson


@with_option_groups
def send(
    connection: ConnectionFlags,
    url: client_options.Url,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text of the message.")],
    stream: Annotated[
        bool, typer.Option("--stream", help="Use a streaming call, and show the reply as it arrives.")
    ] = False,
    file: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Attach this file to the message, up to 16 MiB in all. Repeatable."),
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="JSON", help="Add a data part with this JSON to the message. Repeatable."),
    ] = None,
    metadata: Annotated[
        str | None, typer.Option(metavar="JSON", help="Give the message this JSON object as its metadata.")
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Continue the task with this id.")] = None,
    context: Annotated[
        str | None, typer.Option(metavar="ID", help="Continue the conversation with this context id.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send one message to an agent, and show the reply.

    Also shows the lint findings for the call. Exits 1 if the reply is an error or the task failed.
    """
    from a2atap.client.messages import Attachment, build_message, parse_json, parse_object
    from a2atap.protocol import operations as op

    message = build_message(
        text,
        [Attachment.read(path) for path in file or ()],
        [parse_json(each, "--data") for each in data or ()],
        None if metadata is None else parse_object(metadata, "--metadata"),
        taskId=task,
        contextId=context,
    )
    method, params = op.SEND_STREAMING if stream else op.SEND, {"message": message}
    raise typer.Exit(connection.run("send", url, lambda session: session.show(method, params, as_json=as_json)))
