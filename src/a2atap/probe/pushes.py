"""The probe's push notification checks. Pushes only ever go to the probe's own receiver, or to --push-url."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import replace

from a2atap.client.a2a_client import CallResult
from a2atap.lint.probe_ids import PRIVATE_WEBHOOK, PROBE_PREFIX
from a2atap.lint.rules.task.pushes import UNDELIVERED
from a2atap.probe.context import TOO_QUICK, ProbeContext, Skipped, no_such_task, require_agent_response, require_success
from a2atap.protocol import operations as op
from a2atap.protocol.encode.downgrade import Downgrade
from a2atap.protocol.encode.requests import compose
from a2atap.util import jsontext
from a2atap.util.text import elapsed
from a2atap.util.values import Object, get_in, list_at, string_at

UNREACHABLE_URL = "https://a2atap-probe.invalid/webhook"
"""A webhook URL that can't be reached, since no name under .invalid resolves."""

_DELIVERY_SECONDS = 5
_SETTLING_SECONDS = 0.2
_URL_REFUSALS = ("InvalidParams", "InvalidRequest")


def _config(url: str, name: str = PROBE_PREFIX) -> Object:
    authentication = {"scheme": "Bearer", "credentials": secrets.token_hex(12)}
    return {
        "id": f"{name}-{secrets.token_hex(4)}",
        "url": url,
        "token": secrets.token_hex(12),
        "authentication": authentication,
    }


async def create(ctx: ProbeContext, task_id: str, url: str, name: str = PROBE_PREFIX) -> CallResult:
    """Creates a push config, to be deleted afterwards. On 0.3 REST, it retries a refusal with the config wrapped."""
    params, target = {"taskId": task_id, **_config(url, name)}, ctx.target
    outcome = None if ctx.wraps_configs else await ctx.call(op.CREATE_PUSH_CONFIG, params)
    if outcome is None or (target.dialect == ("rest", "0.3") and outcome.error in (*_URL_REFUSALS, "InternalError")):
        whole = jsontext.dump(Downgrade(target.dialect).params(op.CREATE_PUSH_CONFIG, params)).encode()
        request = replace(compose(target, op.CREATE_PUSH_CONFIG, params, ctx.client.headers), body=whole)
        outcome = ctx.require_response(await ctx.client.send(request))
        ctx.wraps_configs |= not outcome.error
    if not outcome.error:
        ctx.configs.append((task_id, string_at(outcome.body, "id") or params["id"]))
    return outcome


def _webhook(ctx: ProbeContext) -> tuple[str, asyncio.Event | None]:
    """Returns a webhook URL, and an event that is set when a push arrives. The event is None if we can't tell."""
    settings, receiver = ctx.settings, ctx.receiver
    if receiver and (settings.hears_push_url or not settings.push_url):
        return receiver.new_webhook(settings.push_url or receiver.url)
    return settings.push_url or UNREACHABLE_URL, None


def _unless_refused(outcome: CallResult) -> CallResult:
    if outcome.error in _URL_REFUSALS:
        raise Skipped(f"it refused the webhook, which is allowed; try --push-url: {outcome.trouble}")
    return require_success(outcome)


async def lifecycle(ctx: ProbeContext) -> None:
    ctx.needs("pushNotifications")
    task_id = await ctx.task_id_for_push_configs()
    for _ in range(2):
        _unless_refused(await create(ctx, task_id, _webhook(ctx)[0]))
    config = {"taskId": task_id, "id": ctx.configs[-1][1]}
    outcomes = [await ctx.call(op.GET_TASK, {"id": task_id})]
    for method in (op.GET_PUSH_CONFIG, op.LIST_PUSH_CONFIGS, op.DELETE_PUSH_CONFIG, op.LIST_PUSH_CONFIGS):
        outcomes.append(await ctx.call(method, {"taskId": task_id} if method == op.LIST_PUSH_CONFIGS else config))
    if ctx.target.dialect.version == "1.0":  # 1.0 requires delete to be idempotent
        outcomes.append(await ctx.call(op.DELETE_PUSH_CONFIG, config))
    for outcome in outcomes:
        if outcome.error != "TaskNotFound":
            require_success(outcome)
    ctx.configs.pop()
    if outcomes[1].error:
        raise Skipped(f"it has no config for the task, and {TOO_QUICK}")


async def of_unknown_task(ctx: ProbeContext) -> None:
    ctx.needs("pushNotifications")
    await ctx.call_expecting_error(op.GET_PUSH_CONFIG, {"taskId": no_such_task(), "id": PROBE_PREFIX})
    require_agent_response(await create(ctx, no_such_task(), _webhook(ctx)[0]))


async def delivery(ctx: ProbeContext) -> None:
    ctx.needs("pushNotifications")
    url, arrived = _webhook(ctx)
    if url == UNREACHABLE_URL:
        raise Skipped("the agent is not on this machine; give --push-url")
    config = _config(url)
    outcome = await ctx.call(op.SEND, ctx.message(configuration={"taskPushNotificationConfig": config}))
    if (task_id := _unless_refused(outcome).task_id) is None:
        raise Skipped("the message made no task")
    ctx.configs.append((task_id, config["id"]))
    ctx.inline_webhooks.append((task_id, url))
    waited = min(_DELIVERY_SECONDS, ctx.client.caller.seconds)
    if arrived:
        with suppress(TimeoutError):
            await asyncio.wait_for(arrived.wait(), waited)
    await asyncio.sleep(_SETTLING_SECONDS)
    if arrived is None:
        raise Skipped(f"look at --push-url for pushes about {task_id}, or forward it to --push-listen")
    if not arrived.is_set():
        ctx.problems.append(UNDELIVERED(f"The task is {outcome.state}, and no push came within {elapsed(waited)}"))


async def private_address(ctx: ProbeContext) -> str | None:
    ctx.needs("pushNotifications")
    if not (ctx.settings.push_url and ctx.receiver):
        raise Skipped("it is tried only with --push-url")
    task_id = await ctx.task_id_for_push_configs()
    url, _ = ctx.receiver.new_webhook(ctx.receiver.url)
    outcome = require_agent_response(await create(ctx, task_id, url, PRIVATE_WEBHOOK))
    if outcome.trouble and (await create(ctx, task_id, _webhook(ctx)[0])).trouble:
        raise Skipped(f"it refused --push-url as well, so the address may not be the cause: {outcome.trouble}")
    return outcome.trouble and f"it was refused: {outcome.trouble}"


async def clean_up(ctx: ProbeContext) -> list[str]:
    """Deletes the push configs that the probe created. Returns a description of each that could not be deleted."""
    left = []
    for task_id, url in ctx.inline_webhooks:  # the agent may have given these configs ids of its own
        listed = list_at((await ctx.call(op.LIST_PUSH_CONFIGS, {"taskId": task_id})).body, "configs")
        ctx.configs += [
            (task_id, config_id)
            for each in listed
            if get_in(each, "url") == url and (config_id := string_at(each, "id"))
        ]
    for task_id, config_id in dict.fromkeys(ctx.configs):
        outcome = await ctx.call(op.DELETE_PUSH_CONFIG, {"taskId": task_id, "id": config_id})
        if outcome.error not in (None, "TaskNotFound"):
            left.append(f"the push config {config_id} of the task {task_id} ({outcome.trouble})")
    return left
