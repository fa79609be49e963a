"""The probe's checks. Most only make calls, and leave it to the lint rules to find faults in the responses."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace

from a2atap.client.a2a_client import CallResult
from a2atap.lint.probe_ids import PROBE_PREFIX
from a2atap.lint.rules.task.listings import PAGING
from a2atap.model.states import BAD_STATES, Phase, phase
from a2atap.model.traffic import EndReason, Request
from a2atap.probe import pushes
from a2atap.probe.context import (
    TOO_QUICK,
    Failed,
    ProbeContext,
    Skipped,
    Suspicious,
    no_such_task,
    require_agent_response,
    require_success,
    wants_credentials,
)
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import compose, overridden
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import get_in, list_at, string_at

type Step = Callable[[ProbeContext], Awaitable[str | None]]
"""Runs one check. It passes by returning an optional note, or raises Failed, Suspicious or Skipped."""

_LISTENING_SECONDS = 3
_CANCEL_POLL_DELAYS = (0, 0.5, 1.5)
_ALREADY_ENDED = ("UnsupportedOperation", "TaskNotCancelable")


async def _send(ctx: ProbeContext) -> str:
    outcome = await ctx.call(op.SEND, ctx.message())
    if wants_credentials(outcome) or (outcome.trouble and outcome.error in (None, "HttpError")):
        ctx.abort_reason = "the first message got no A2A answer"
    ctx.first = require_success(outcome)
    _warn_if_task_failed(outcome)
    return f"the task is {outcome.state}" if outcome.task_id else "it answered with a message, and made no task"


def _warn_if_task_failed(outcome: CallResult) -> None:
    if outcome.state in BAD_STATES:
        raise Suspicious(f"The task is {outcome.state}, with {shown(outcome.answer.reply)}. Try another --text.")


def _warn_if_crashed(outcome: CallResult) -> None:
    """Warns of HTTP 500, which the rules accept where a binding allows any error."""
    if outcome.status == 500:
        raise Suspicious(f"It got {outcome.trouble}, which looks like a crash rather than a refusal.")


async def _get(ctx: ProbeContext) -> None:
    await ctx.call_expecting_success(op.GET_TASK, {"id": ctx.task_id})


async def _no_history(ctx: ProbeContext) -> None:
    await ctx.call_expecting_success(op.GET_TASK, {"id": ctx.task_id, "historyLength": 0})


async def _some_history(ctx: ProbeContext) -> None:
    await ctx.call_expecting_success(op.GET_TASK, {"id": ctx.task_id, "historyLength": 1})


async def _unknown_method(ctx: ProbeContext) -> None:
    _warn_if_crashed(await ctx.call_expecting_error(f"{PROBE_PREFIX}NoSuchMethod", {}))


async def _own_context(ctx: ProbeContext) -> str | None:
    outcome = await ctx.call(op.SEND, ctx.message(contextId=str(uuid.uuid4())))
    if outcome.trouble and outcome.error in (None, "InternalError", "HttpError"):
        raise Suspicious(f"A message with a contextId got {outcome.trouble}")
    return outcome.trouble and f"it refuses a client's contextId, which is allowed: {outcome.trouble}"


async def _invalid(ctx: ProbeContext) -> None:
    await ctx.call_expecting_error(op.SEND, {"message": {"role": "ROLE_USER"}})


async def _unparsable(ctx: ProbeContext) -> None:
    if ctx.target.dialect.binding == "grpc":
        raise Skipped("gRPC has no JSON")
    request = compose(ctx.target, op.SEND, ctx.message(), ctx.client.headers)
    outcome = await ctx.client.send(replace(request, body=request.body[:-2]), ctx.target.tenant)
    _warn_if_crashed(require_agent_response(ctx.require_response(outcome)))


async def _unsupported_version(ctx: ProbeContext) -> None:
    ctx.needs_1_0()
    headers = overridden(ctx.client.headers, (("A2A-Version", "99.0"),))
    if ctx.first and ctx.first.task_id:
        await ctx.call_expecting_error(op.GET_TASK, {"id": ctx.task_id}, headers)
    else:
        await ctx.call_expecting_error(op.SEND, ctx.message(), headers)


def _on_unknown_task(method: str) -> Step:
    async def step(ctx: ProbeContext) -> None:
        if method == op.SUBSCRIBE:
            ctx.needs("streaming")
        if method == op.SEND:
            ctx.needs_1_0()
        task_id = no_such_task()
        await ctx.call_expecting_error(method, ctx.message(taskId=task_id) if method == op.SEND else {"id": task_id})

    return step


def _on_finished_task(method: str) -> Step:
    async def step(ctx: ProbeContext) -> None:
        if method == op.SUBSCRIBE:
            ctx.needs("streaming")
            ctx.needs_1_0()
        task_id = ctx.finished_task_id
        await ctx.call_expecting_error(method, ctx.message(taskId=task_id) if method == op.SEND else {"id": task_id})

    return step


async def _stream(ctx: ProbeContext) -> None:
    ctx.needs("streaming")
    if (outcome := await ctx.call_expecting_success(op.SEND_STREAMING, ctx.message())).cut_short:
        raise Failed(f"{op.SEND_STREAMING} got {outcome.cut_short}.")
    _warn_if_task_failed(outcome)


async def _subscribe(ctx: ProbeContext) -> None:
    ctx.needs("streaming")
    task_id = await ctx.running_task_id()
    listening = min(_LISTENING_SECONDS, ctx.client.caller.seconds)
    outcome = await ctx.client.call(ctx.target, op.SUBSCRIBE, {"id": task_id}, seconds=listening)
    if outcome.ended is EndReason.CLIENT_CLOSED and not outcome.events and ctx.target.dialect.version != "1.0":
        raise Skipped("the task sent no events, and 0.3 need not open with a snapshot")
    ctx.lacks_an_answer |= outcome.is_unanswered
    if outcome.trouble and await _has_ended(ctx, task_id):
        raise Skipped(TOO_QUICK)
    require_success(outcome)


async def _cancel(ctx: ProbeContext) -> None:
    task_id = await ctx.running_task_id()
    outcome = await ctx.call(op.CANCEL_TASK, {"id": task_id})
    if outcome.state != "canceled" and await _has_ended(ctx, task_id, but_not="canceled"):
        raise Skipped(TOO_QUICK)
    if outcome.error in _ALREADY_ENDED:
        raise Skipped(f"it does not cancel, which is allowed: {outcome.trouble}")
    require_success(outcome)
    for pause in _CANCEL_POLL_DELAYS:
        await asyncio.sleep(pause)
        if (state := (await ctx.call_expecting_success(op.GET_TASK, {"id": task_id})).state) == "canceled":
            return
    raise Suspicious(f"CancelTask was served, and the task is {state}.")


async def _has_ended(ctx: ProbeContext, task_id: str, but_not: str = "") -> bool:
    state = (await ctx.call(op.GET_TASK, {"id": task_id})).state
    return phase(state) is Phase.TERMINAL and state != but_not


async def _list(ctx: ProbeContext) -> None:
    ctx.needs_1_0()
    await ctx.call_expecting_success(op.LIST_TASKS, {"pageSize": 10, "historyLength": 0})
    if ctx.first and ctx.first.task_id and ctx.first.context_id:
        listed = await ctx.call_expecting_success(op.LIST_TASKS, {"contextId": ctx.first.context_id})
        if ctx.task_id not in [get_in(task, "id") for task in list_at(listed.body, "tasks")]:
            raise Suspicious("The first message's task is not among those of its context.")


async def _paging(ctx: ProbeContext) -> None:
    ctx.needs_1_0()
    first = await ctx.call(op.LIST_TASKS, {"pageSize": 1})
    if not (token := string_at(first.body, "nextPageToken")):
        raise Skipped("there is no second page")
    second = await ctx.call_expecting_success(op.LIST_TASKS, {"pageSize": 1, "pageToken": token})
    ids = [[get_in(task, "id") for task in list_at(page.body, "tasks")] for page in (first, second)]
    if ids[0] and ids[0] == ids[1]:
        ctx.problems.append(PAGING(f"The first page and the second both have {shown(ids[0])}"))


async def _extended_card(ctx: ProbeContext) -> None:
    ctx.needs("extendedAgentCard")
    require_success(await ctx.call_expecting_error(op.GET_EXTENDED_CARD, {}))


async def _undeclared(ctx: ProbeContext) -> None:
    task_id = (ctx.first and ctx.first.task_id) or no_such_task()
    calls = [
        ("streaming", op.SEND_STREAMING, ctx.message()),
        ("streaming", op.SUBSCRIBE, {"id": task_id}),
        ("pushNotifications", op.LIST_PUSH_CONFIGS, {"taskId": task_id}),
        ("extendedAgentCard", op.GET_EXTENDED_CARD, {}),
    ]
    undeclared = [(method, params) for capability, method, params in calls if not ctx.card.declares(capability)]
    if not undeclared:
        raise Skipped("the card declares them all")
    for method, params in undeclared:
        await ctx.call_expecting_error(method, params)
    if not ctx.card.declares("pushNotifications"):
        require_agent_response(await pushes.create(ctx, task_id, pushes.UNREACHABLE_URL))


async def _required_extensions(ctx: ProbeContext) -> None:
    ctx.needs_1_0()
    if not any(entry.get("required") is True for entry in ctx.card.extensions.values()):
        raise Skipped("the card requires none")
    headers = tuple(pair for pair in ctx.client.headers if not pair[0].lower().endswith("a2a-extensions"))
    await ctx.call_expecting_error(op.SEND, ctx.message(), headers)


async def _anonymous(ctx: ProbeContext) -> None:
    given = ctx.client.headers
    redacted = ctx.client.mask.learn(Request("GET", ctx.target.url, given)).headers
    if given == redacted:
        raise Skipped("no credentials were given with --header")
    outcome = await ctx.call(op.GET_TASK, {"id": ctx.task_id}, tuple(pair for pair in given if pair in redacted))
    if not wants_credentials(outcome):
        require_agent_response(outcome)


QUICK: dict[str, Step] = {
    "send a message": _send,
    "get the task with no history": _no_history,
    "unknown method": _unknown_method,
}
FULL: dict[str, Step] = {
    **QUICK,
    "get the task": _get,
    "get the task with some history": _some_history,
    "get the task without credentials": _anonymous,
    "send in a context of our own": _own_context,
    "send an invalid message": _invalid,
    "send broken JSON": _unparsable,
    "send without a required extension": _required_extensions,
    "ask for an unsupported version": _unsupported_version,
    "get an unknown task": _on_unknown_task(op.GET_TASK),
    "cancel an unknown task": _on_unknown_task(op.CANCEL_TASK),
    "subscribe to an unknown task": _on_unknown_task(op.SUBSCRIBE),
    "send to an unknown task": _on_unknown_task(op.SEND),
    "cancel a finished task": _on_finished_task(op.CANCEL_TASK),
    "subscribe to a finished task": _on_finished_task(op.SUBSCRIBE),
    "send to a finished task": _on_finished_task(op.SEND),
    "stream a message": _stream,
    "subscribe to a running task": _subscribe,
    "cancel a running task": _cancel,
    "list tasks": _list,
    "page through tasks": _paging,
    "get the extended card": _extended_card,
    "use undeclared capabilities": _undeclared,
    "push config lifecycle": pushes.lifecycle,
    "push config of an unknown task": pushes.of_unknown_task,
    "push delivery": pushes.delivery,
    "webhook on a private address": pushes.private_address,
}
