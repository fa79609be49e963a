"""The checks of push notifications. Nothing is delivered but to the probe's own receiver, or to --push-url."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import replace

from a2atap.client.a2a_client import CallResult
from a2atap.lint.rules.pushes import UNDELIVERED
from a2atap.lint.state import PRIVATE_WEBHOOK, PROBE_MARK
from a2atap.probe.context import TOO_QUICK, ProbeContext, Skipped, judged, no_such_task, succeeded
from a2atap.protocol import operations as op
from a2atap.protocol.encode.downgrade import Downgrade
from a2atap.protocol.encode.requests import compose
from a2atap.util import jsontext
from a2atap.util.text import elapsed
from a2atap.util.values import Object, get_in, list_at, string_at

NOWHERE = "https://a2atap-probe.invalid/webhook"
"""No name under .invalid resolves."""

_DELIVERY_SECONDS = 5
_SETTLING_SECONDS = 0.2
_REFUSES_THE_URL = ("InvalidParams", "InvalidRequest")


def _config(url: str, name: str = PROBE_MARK) -> Object:
    authentication = {"scheme": "Bearer", "credentials": secrets.token_hex(12)}
    return {
        "id": f"{name}-{secrets.token_hex(4)}",
        "url": url,
        "token": secrets.token_hex(12),
        "authentication": authentication,
    }


async def create(trial: ProbeContext, task_id: str, url: str, name: str = PROBE_MARK) -> CallResult:
    params, target = {"taskId": task_id, **_config(url, name)}, trial.target
    outcome = None if trial.wraps_configs else await trial.call(op.CREATE_PUSH_CONFIG, params)
    if outcome is None or (target.dialect == ("rest", "0.3") and outcome.error in (*_REFUSES_THE_URL, "InternalError")):
        whole = jsontext.dump(Downgrade(target.dialect).params(op.CREATE_PUSH_CONFIG, params)).encode()
        request = replace(compose(target, op.CREATE_PUSH_CONFIG, params, trial.visit.headers), body=whole)
        outcome = trial.heard(await trial.visit.send(request))
        trial.wraps_configs |= not outcome.error
    if not outcome.error:
        trial.configs.append((task_id, string_at(outcome.body, "id") or params["id"]))
    return outcome


def _webhook(trial: ProbeContext) -> tuple[str, asyncio.Event | None]:
    """Where pushes may go, and what tells of one if the probe can hear it."""
    settings, receiver = trial.settings, trial.receiver
    if receiver and (settings.hears_push_url or not settings.push_url):
        return receiver.new_webhook(settings.push_url or receiver.url)
    return settings.push_url or NOWHERE, None


def _unless_refused(outcome: CallResult) -> CallResult:
    if outcome.error in _REFUSES_THE_URL:
        raise Skipped(f"it refused the webhook, as it may; try --push-url: {outcome.trouble}")
    return succeeded(outcome)


async def lifecycle(trial: ProbeContext) -> None:
    trial.needs("pushNotifications")
    task_id = await trial.liveliest_task_id()
    for _ in range(2):
        _unless_refused(await create(trial, task_id, _webhook(trial)[0]))
    config = {"taskId": task_id, "id": trial.configs[-1][1]}
    outcomes = [await trial.call(op.GET_TASK, {"id": task_id})]
    for method in (op.GET_PUSH_CONFIG, op.LIST_PUSH_CONFIGS, op.DELETE_PUSH_CONFIG, op.LIST_PUSH_CONFIGS):
        outcomes.append(await trial.call(method, {"taskId": task_id} if method == op.LIST_PUSH_CONFIGS else config))
    if trial.target.dialect.version == "1.0":  # where deleting twice is as good as once
        outcomes.append(await trial.call(op.DELETE_PUSH_CONFIG, config))
    for outcome in outcomes:
        if outcome.error != "TaskNotFound":
            succeeded(outcome)
    trial.configs.pop()
    if outcomes[1].error:
        raise Skipped(f"it has no config for the task, and {TOO_QUICK}")


async def of_unknown_task(trial: ProbeContext) -> None:
    trial.needs("pushNotifications")
    await trial.refusal(op.GET_PUSH_CONFIG, {"taskId": no_such_task(), "id": PROBE_MARK})
    judged(await create(trial, no_such_task(), _webhook(trial)[0]))


async def delivery(trial: ProbeContext) -> None:
    trial.needs("pushNotifications")
    url, has_come = _webhook(trial)
    if url == NOWHERE:
        raise Skipped("the agent is not on this machine; give --push-url")
    config = _config(url)
    outcome = await trial.call(op.SEND, trial.message(configuration={"taskPushNotificationConfig": config}))
    if (task_id := _unless_refused(outcome).task_id) is None:
        raise Skipped("the message made no task")
    trial.configs.append((task_id, config["id"]))
    trial.inline_webhooks.append((task_id, url))
    waited = min(_DELIVERY_SECONDS, trial.visit.caller.seconds)
    if has_come:
        with suppress(TimeoutError):
            await asyncio.wait_for(has_come.wait(), waited)
    await asyncio.sleep(_SETTLING_SECONDS)
    if has_come is None:
        raise Skipped(f"look at --push-url for pushes about {task_id}, or lead it to --push-listen")
    if not has_come.is_set():
        trial.problems.append(UNDELIVERED(f"The task is {outcome.state}, and no push came within {elapsed(waited)}"))


async def private_address(trial: ProbeContext) -> str | None:
    trial.needs("pushNotifications")
    if not (trial.settings.push_url and trial.receiver):
        raise Skipped("it is tried only with --push-url")
    task_id, (url, _) = await trial.liveliest_task_id(), trial.receiver.new_webhook(trial.receiver.url)
    outcome = judged(await create(trial, task_id, url, PRIVATE_WEBHOOK))
    if outcome.trouble and (await create(trial, task_id, _webhook(trial)[0])).trouble:
        raise Skipped(f"it refused --push-url as well, so the address may not be the cause: {outcome.trouble}")
    return outcome.trouble and f"it was refused: {outcome.trouble}"


async def clean_up(trial: ProbeContext) -> list[str]:
    """Returns what is left on the agent."""
    left = []
    for task_id, url in trial.inline_webhooks:  # whose configs may have been given another id
        listed = list_at((await trial.call(op.LIST_PUSH_CONFIGS, {"taskId": task_id})).body, "configs")
        trial.configs += [
            (task_id, its_id) for each in listed if get_in(each, "url") == url and (its_id := string_at(each, "id"))
        ]
    for task_id, config_id in dict.fromkeys(trial.configs):
        outcome = await trial.call(op.DELETE_PUSH_CONFIG, {"taskId": task_id, "id": config_id})
        if outcome.error not in (None, "TaskNotFound"):
            left.append(f"the push config {config_id} of the task {task_id} ({outcome.trouble})")
    return left
