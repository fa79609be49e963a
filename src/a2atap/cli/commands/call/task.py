"""`a2atap task`."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options
from a2atap.cli.connection_options import ConnectionFlags
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.options import AsJson
from a2atap.cli.settings import is_from_settings
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean

if TYPE_CHECKING:
    from a2atap.client.agent_session import AgentSession
    from a2atap.util.values import Object

_DEFAULT_LIMIT = 1000


class Action(StrEnum):
    GET = "get"
    LIST = "list"
    CANCEL = "cancel"
    SUBSCRIBE = "subscribe"


@dataclass(frozen=True)
class ListFlags:
    context: Annotated[str | None, typer.Option(metavar="ID", help="List only the tasks of this context.")] = None
    state: Annotated[
        str | None, typer.Option(metavar="NAME", help="List only the tasks in this state, such as working.")
    ] = None
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="List only the tasks whose status was set at or after this ISO 8601 time."),
    ] = None
    artifacts: Annotated[bool, typer.Option("--artifacts", help="List the tasks with their artifacts.")] = False
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=100_000, help=f"Stop listing after N tasks. [default: {_DEFAULT_LIMIT}]"),
    ] = None
    page_size: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100, help="List N tasks with each call. [default: 100]")
    ] = None
    page_token: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="Continue a listing from this page token.")
    ] = None

    def params(self) -> "Object":
        given = {
            "contextId": self.context,
            "status": self.state and _state_name(self.state),
            "statusTimestampAfter": self.since and _timestamp(self.since),
            "includeArtifacts": self.artifacts,
            "pageToken": self.page_token,
        }
        return {name: value for name, value in given.items() if value}


@with_option_groups
def task(
    ctx: typer.Context,
    listing: ListFlags,
    connection: ConnectionFlags,
    action: Annotated[Action, typer.Argument(metavar="get|list|cancel|subscribe", help="What to do.")],
    url: client_options.Url,
    task_id: Annotated[str | None, typer.Argument(metavar="ID", help="The task's id. Leave it out for list.")] = None,
    history: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=2**31 - 1, help="With get or list, ask for a task's last N messages."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Get, list, cancel or subscribe to an agent's tasks.

    With --json, the result has the shape of A2A 1.0, whichever version the agent speaks. Exits 1 if the agent answers
    with an error, and 3 if it can't be reached.
    """
    from a2atap.client.tasks import list_tasks, one_task, target_for_listing
    from a2atap.protocol import operations as op
    from a2atap.ui.terminal.tasks import TaskView

    _check_usage(ctx, action, task_id, listing)
    params: Object = listing.params() if action is Action.LIST else {"id": task_id}
    if history is not None and action in (Action.GET, Action.LIST):
        params["historyLength"] = history

    async def show_list(session: "AgentSession") -> None:
        with StageProgress("Waiting for the agent"):
            page = await list_tasks(session, params, listing.limit or _DEFAULT_LIMIT, listing.page_size)
        TaskView(session.client.mask, as_json=as_json).print_list(page)

    async def show_task(session: "AgentSession") -> None:
        with StageProgress("Waiting for the agent"):
            found = await one_task(session, op.GET_TASK if action is Action.GET else op.CANCEL_TASK, params)
        TaskView(session.client.mask, as_json=as_json).print_task(found, with_history=bool(history))

    if action is Action.SUBSCRIBE:
        raise typer.Exit(connection.run("task", url, lambda agent: agent.show(op.SUBSCRIBE, params, as_json=as_json)))
    if action is Action.LIST:
        connection.run("task", url, show_list, target_for_listing)
    else:
        connection.run("task", url, show_task)


def _check_usage(ctx: typer.Context, action: Action, task_id: str | None, listing: ListFlags) -> None:
    if action is Action.LIST:
        if task_id is not None:
            raise BadInput("`task list` takes no task id.\nAsk for one task with `a2atap task get URL ID`.")
        return
    if not task_id:
        raise BadInput(f"`task {action}` needs the task's id after the URL.\n`a2atap task list URL` shows the ids.")
    for name in (*vars(listing), *(() if action is Action.GET else ("history",))):
        is_given = ctx.params[name] is not None and ctx.params[name] is not False
        if is_given and not is_from_settings(ctx, name):
            raise BadInput(f"--{name.replace('_', '-')} can't be used with `task {action}`.")


def _state_name(word: str) -> str:
    from a2atap.model.states import STATES, proto_name, read_state

    if (state := read_state(word) or "") not in STATES:
        raise BadInput(f"--state {word} is not a task's state. {did_you_mean(word, STATES)}")
    return proto_name(state)


def _timestamp(word: str) -> str:
    """Return a time as ProtoJSON writes it. One without a zone is local."""
    try:
        return datetime.fromisoformat(word).astimezone(UTC).isoformat().replace("+00:00", "Z")
    except (ValueError, OverflowError, OSError):
        raise BadInput(f"--since {word} is not an ISO 8601 time, such as 2026-03-01T09:30:00Z.") from None
