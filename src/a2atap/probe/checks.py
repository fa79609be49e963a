"""The calls of each check. The rules judge them, so most of these only ask."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace

from a2atap.client.a2a_client import CallResult
from a2atap.lint.rules.listings import PAGING
from a2atap.lint.state import PROBE_MARK
from a2atap.model.states import BAD_STATES, Phase, phase
from a2atap.model.traffic import EndReason, Request
from a2atap.probe import pushes
from a2atap.probe.context import (
    TOO_QUICK,
    Doubtful,
    Failed,
    ProbeContext,
    Skipped,
    judged,
    no_such_task,
    succeeded,
    wants_credentials,
)
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import compose, overridden
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import get_in, list_at, string_at

type Step = Callable[[ProbeContext], Awaitable[str | None]]
"""It may return a remark."""

_LISTENING_SECONDS = 3
_PAUSES_FOR_A_CANCEL = (0, 0.5, 1.5)
_ALREADY_ENDED = ("UnsupportedOperation", "TaskNotCancelable")


async def _send(trial: ProbeContext) -> str:
    outcome = await trial.call(op.SEND, trial.message())
    if wants_credentials(outcome) or (outcome.trouble and outcome.error in (None, "HttpError")):
        trial.dead_end = "the first message got no A2A answer"
    trial.first = succeeded(outcome)
    _doubt_a_failed_task(outcome)
    return f"the task is {outcome.state}" if outcome.task_id else "it answered with a message, and made no task"


def _doubt_a_failed_task(outcome: CallResult) -> None:
    if outcome.state in BAD_STATES:
        raise Doubtful(f"The task is {outcome.state}, with {shown(outcome.answer.reply)}. Try another --text.")


def _doubt_a_crash(outcome: CallResult) -> None:
    """For a call that any error may answer, in some bindings."""
    if outcome.status == 500:
        raise Doubtful(f"It got {outcome.trouble}, which reads as a crash and not as a refusal.")


async def _get(trial: ProbeContext) -> None:
    await trial.result(op.GET_TASK, {"id": trial.task_id})


async def _no_history(trial: ProbeContext) -> None:
    await trial.result(op.GET_TASK, {"id": trial.task_id, "historyLength": 0})


async def _some_history(trial: ProbeContext) -> None:
    await trial.result(op.GET_TASK, {"id": trial.task_id, "historyLength": 1})


async def _unknown_method(trial: ProbeContext) -> None:
    _doubt_a_crash(await trial.refusal(f"{PROBE_MARK}NoSuchMethod", {}))


async def _own_context(trial: ProbeContext) -> str | None:
    outcome = await trial.call(op.SEND, trial.message(contextId=str(uuid.uuid4())))
    if outcome.trouble and outcome.error in (None, "InternalError", "HttpError"):
        raise Doubtful(f"A message with a contextId got {outcome.trouble}")
    return outcome.trouble and f"it refuses a client's contextId, as it may: {outcome.trouble}"


async def _invalid(trial: ProbeContext) -> None:
    await trial.refusal(op.SEND, {"message": {"role": "ROLE_USER"}})


async def _unparsable(trial: ProbeContext) -> None:
    if trial.target.dialect.binding == "grpc":
        raise Skipped("gRPC has no JSON")
    request = compose(trial.target, op.SEND, trial.message(), trial.visit.headers)
    outcome = await trial.visit.send(replace(request, body=request.body[:-2]), trial.target.tenant)
    _doubt_a_crash(judged(trial.heard(outcome)))


async def _version_gate(trial: ProbeContext) -> None:
    trial.needs_1_0()
    headers = overridden(trial.visit.headers, (("A2A-Version", "99.0"),))
    if trial.first and trial.first.task_id:
        await trial.refusal(op.GET_TASK, {"id": trial.task_id}, headers)
    else:
        await trial.refusal(op.SEND, trial.message(), headers)


def _missing(method: str) -> Step:
    async def step(trial: ProbeContext) -> None:
        if method == op.SUBSCRIBE:
            trial.needs("streaming")
        if method == op.SEND:
            trial.needs_1_0()
        task_id = no_such_task()
        await trial.refusal(method, trial.message(taskId=task_id) if method == op.SEND else {"id": task_id})

    return step


def _finished(method: str) -> Step:
    async def step(trial: ProbeContext) -> None:
        if method == op.SUBSCRIBE:
            trial.needs("streaming")
            trial.needs_1_0()
        task_id = trial.finished_task_id
        await trial.refusal(method, trial.message(taskId=task_id) if method == op.SEND else {"id": task_id})

    return step


async def _stream(trial: ProbeContext) -> None:
    trial.needs("streaming")
    if (outcome := await trial.result(op.SEND_STREAMING, trial.message())).cut_short:
        raise Failed(f"{op.SEND_STREAMING} got {outcome.cut_short}.")
    _doubt_a_failed_task(outcome)


async def _subscribe(trial: ProbeContext) -> None:
    trial.needs("streaming")
    task_id = await trial.running_task_id()
    listening = min(_LISTENING_SECONDS, trial.visit.caller.seconds)
    outcome = await trial.visit.call(trial.target, op.SUBSCRIBE, {"id": task_id}, seconds=listening)
    if outcome.ended is EndReason.CLIENT_CLOSED and not outcome.events and trial.target.dialect.version != "1.0":
        raise Skipped("the task had no news, and 0.3 need not open with a snapshot")
    if outcome.trouble and await _has_ended(trial, task_id):
        raise Skipped(TOO_QUICK)
    succeeded(outcome)


async def _cancel(trial: ProbeContext) -> None:
    task_id = await trial.running_task_id()
    outcome = await trial.call(op.CANCEL_TASK, {"id": task_id})
    if outcome.state != "canceled" and await _has_ended(trial, task_id, but_not="canceled"):
        raise Skipped(TOO_QUICK)
    if outcome.error in _ALREADY_ENDED:
        raise Skipped(f"it does not cancel, as it may: {outcome.trouble}")
    succeeded(outcome)
    for pause in _PAUSES_FOR_A_CANCEL:
        await asyncio.sleep(pause)
        if (state := (await trial.result(op.GET_TASK, {"id": task_id})).state) == "canceled":
            return
    raise Doubtful(f"CancelTask was served, and the task is {state}.")


async def _has_ended(trial: ProbeContext, task_id: str, but_not: str = "") -> bool:
    state = (await trial.call(op.GET_TASK, {"id": task_id})).state
    return phase(state) is Phase.TERMINAL and state != but_not


async def _list(trial: ProbeContext) -> None:
    trial.needs_1_0()
    await trial.result(op.LIST_TASKS, {"pageSize": 10, "historyLength": 0})
    if trial.first and trial.first.task_id and trial.first.context_id:
        listed = await trial.result(op.LIST_TASKS, {"contextId": trial.first.context_id})
        if trial.task_id not in [get_in(task, "id") for task in list_at(listed.body, "tasks")]:
            raise Doubtful("The first message's task is not among those of its context.")


async def _paging(trial: ProbeContext) -> None:
    trial.needs_1_0()
    first = await trial.call(op.LIST_TASKS, {"pageSize": 1})
    if not (token := string_at(first.body, "nextPageToken")):
        raise Skipped("there is no second page")
    second = await trial.result(op.LIST_TASKS, {"pageSize": 1, "pageToken": token})
    ids = [[get_in(task, "id") for task in list_at(page.body, "tasks")] for page in (first, second)]
    if ids[0] and ids[0] == ids[1]:
        trial.problems.append(PAGING(f"The first page and the second both have {shown(ids[0])}"))


async def _extended_card(trial: ProbeContext) -> None:
    trial.needs("extendedAgentCard")
    succeeded(await trial.refusal(op.GET_EXTENDED_CARD, {}))


async def _undeclared(trial: ProbeContext) -> None:
    task_id = (trial.first and trial.first.task_id) or no_such_task()
    calls = [
        ("streaming", op.SEND_STREAMING, trial.message()),
        ("streaming", op.SUBSCRIBE, {"id": task_id}),
        ("pushNotifications", op.LIST_PUSH_CONFIGS, {"taskId": task_id}),
        ("extendedAgentCard", op.GET_EXTENDED_CARD, {}),
    ]
    undeclared = [(method, params) for capability, method, params in calls if not trial.card.declares(capability)]
    if not undeclared:
        raise Skipped("the card declares them all")
    for method, params in undeclared:
        await trial.refusal(method, params)
    if not trial.card.declares("pushNotifications"):
        judged(await pushes.create(trial, task_id, pushes.NOWHERE))


async def _required_extensions(trial: ProbeContext) -> None:
    trial.needs_1_0()
    if not any(entry.get("required") is True for entry in trial.card.extensions.values()):
        raise Skipped("the card requires none")
    headers = tuple(pair for pair in trial.visit.headers if not pair[0].lower().endswith("a2a-extensions"))
    await trial.refusal(op.SEND, trial.message(), headers)


async def _anonymous(trial: ProbeContext) -> None:
    given = trial.visit.headers
    redacted = trial.visit.mask.learn(Request("GET", trial.target.url, given)).headers
    if given == redacted:
        raise Skipped("no credentials were given with --header")
    outcome = await trial.call(op.GET_TASK, {"id": trial.task_id}, tuple(pair for pair in given if pair in redacted))
    if not wants_credentials(outcome):
        judged(outcome)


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
    "ask for an unsupported version": _version_gate,
    "get an unknown task": _missing(op.GET_TASK),
    "cancel an unknown task": _missing(op.CANCEL_TASK),
    "subscribe to an unknown task": _missing(op.SUBSCRIBE),
    "send to an unknown task": _missing(op.SEND),
    "cancel a finished task": _finished(op.CANCEL_TASK),
    "subscribe to a finished task": _finished(op.SUBSCRIBE),
    "send to a finished task": _finished(op.SEND),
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
