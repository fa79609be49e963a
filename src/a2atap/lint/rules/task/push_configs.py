"""Rules for push notification configs: what a client puts in one, and how the peer keeps and deletes it."""

import ipaddress
from contextlib import suppress

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.probe_ids import PRIVATE_WEBHOOK
from a2atap.lint.registry import CLIENT, ERROR, NOTE, PEER, WARNING, LintRule, Problems, on_end, on_event, on_request
from a2atap.lint.rules.wire.refusals import is_gateway_error
from a2atap.lint.state import RegisteredWebhook
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.protocol import operations as op
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import one_line
from a2atap.util.urls import Origin
from a2atap.util.values import get_in, list_at, string_at

AFTER_DELETE = LintRule(
    "push/after-delete",
    ERROR,
    PEER,
    ("3.1.10", "7.8"),
    "A config that was deleted is still returned, or still gets pushes a second later.",
    "Remove it from the store that the sender reads.",
    WARNING,
)
CONFIG_LOST = LintRule(
    "push/config-lost",
    ERROR,
    PEER,
    ("3.1.7", "7.5"),
    "A config that was accepted for a running task is not returned, or has another URL.",
    "Keep each config, under its id, until it is deleted or its task ends.",
    WARNING,
)
PLAIN_HTTP = LintRule(
    "push/plain-http",
    WARNING,
    CLIENT,
    ("13.2", "10.2"),
    "A webhook that is not on localhost has no TLS.",
    "Use an https URL.",
)
PRIVATE_ADDRESS = LintRule(
    "push/private-address",
    WARNING,
    PEER,
    ("13.2", "10.2"),
    "A peer on another machine accepted a webhook on a loopback or link-local address, which invites request forgery.",
    "Refuse webhooks on private, loopback and link-local addresses.",
)
INLINE_TASK_ID = LintRule(
    "push/inline-task-id",
    NOTE,
    CLIENT,
    ("3.2.2", ""),
    "The push config that is sent with a message has a taskId.",
    "Leave it out. The config is for the message's task.",
    is_routine=True,
)
SHARED_TOKEN = LintRule(
    "push/shared-token",
    NOTE,
    CLIENT,
    ("13.2", ""),
    "The push configs of two tasks have the same token. A cassette can't show this.",
    "Make a token for each config, so that one that leaks can't be used to forge another task's pushes.",
    is_routine=True,
)
SECOND_DELETE = LintRule(
    "push/second-delete",
    WARNING,
    PEER,
    ("3.1.10", ""),
    "Deleting a config for the second time gave an error other than TaskNotFound.",
    "Answer as to the first delete, so that a client can safely retry.",
)


@on_request(*op.SENDS, op.CREATE_PUSH_CONFIG)
def _config_request(ctx: LintContext) -> Problems:
    if (config := webhook_in(ctx.a2a_request)) is None:
        return
    webhook = RegisteredWebhook(config, ctx.version, ctx.a2a_request.task_id)
    key = webhook.task_id or ctx.exchange.at, string_at(config, "id") or ""
    ctx.webhook = ctx.peer.webhooks[key] = webhook
    if (origin := Origin.of(config["url"])) and origin.scheme == "http" and not origin.is_local:
        yield PLAIN_HTTP(f"The webhook is {shown(config['url'], 120)}")


@on_event(*op.SENDS, op.CREATE_PUSH_CONFIG)
def _config_accepted(ctx: LintContext, received: EventContext) -> Problems:
    if (webhook := ctx.webhook) is None or not ctx.is_served_by(received):
        return
    webhook.task_id = webhook.task_id or received.event.task_id
    if ctx.method == op.CREATE_PUSH_CONFIG:
        webhook.id, webhook.created_at = string_at(received.event.body, "id"), received.frame.at
        if ctx.task:
            ctx.task.is_accounted_for = True
    peer_origin, url = Origin.of(ctx.exchange.request.url), webhook.config["url"]
    is_probe = (string_at(webhook.config, "id") or "").startswith(PRIVATE_WEBHOOK)
    if is_probe or (peer_origin and not peer_origin.is_local and _is_private(Origin.of(url))):
        yield PRIVATE_ADDRESS(f"The peer accepted the webhook {shown(url, 120)}")


def _is_private(origin: Origin | None) -> bool:
    with suppress(ValueError):
        return origin is not None and (origin.is_local or ipaddress.ip_address(origin.host).is_link_local)
    return False


@on_event(op.GET_PUSH_CONFIG, op.LIST_PUSH_CONFIGS)
def _config_returned(ctx: LintContext, received: EventContext) -> Problems:
    body, error, is_list = received.event.body, received.event.error, ctx.method == op.LIST_PUSH_CONFIGS
    if error not in (None, "TaskNotFound") or received.event.problem or ctx.exchange.replayed:
        return
    returned = {
        string_at(each, "id"): get_in(each, "url") for each in (list_at(body, "configs") if is_list else [body])
    }
    is_partial = is_list and (string_at(body, "nextPageToken") or string_at(ctx.params, "pageToken"))
    for webhook in ctx.peer.webhooks.values():
        is_requested = is_list or webhook.id == string_at(ctx.params, "id")
        if webhook.task_id != ctx.a2a_request.task_id or not (webhook.id and is_requested):
            continue
        name, is_returned = shown(webhook.id), webhook.id in returned
        if webhook.deleted_at and is_returned and webhook.deleted_at < ctx.exchange.at:
            yield AFTER_DELETE(f"The config {name} was deleted, and {ctx.method} still returns it")
        elif webhook.deleted_at or webhook.created_at > ctx.exchange.at:
            continue
        elif is_returned and returned[webhook.id] != webhook.config["url"]:
            yield CONFIG_LOST(
                f"The config {name} was {shown(webhook.config['url'])}, and is now {shown(returned[webhook.id])}"
            )
        elif not (is_returned or is_partial or ctx.ended_as):
            yield CONFIG_LOST(f"The config {name} was accepted, and {ctx.method} does not return it")


@on_end(op.DELETE_PUSH_CONFIG)
def _config_deleted(ctx: LintContext) -> Problems:
    if ctx.error or not 200 <= ctx.status < 300:
        return
    for webhook in ctx.peer.webhooks.values():
        if (webhook.task_id, webhook.id) == (ctx.a2a_request.task_id, string_at(ctx.params, "id")):
            webhook.deleted_at = webhook.deleted_at or ctx.exchange.ended_at
    yield from ()


@on_request(*op.SENDS)
def _inline_config(ctx: LintContext) -> Problems:
    task_id = string_at(ctx.params, "configuration", "taskPushNotificationConfig", "taskId")
    if task_id and ctx.version == "1.0":
        yield INLINE_TASK_ID(f"The message's push config has the taskId {shown(task_id)}")


@on_event(*op.SENDS, op.CREATE_PUSH_CONFIG)
def _shared_token(ctx: LintContext, received: EventContext) -> Problems:
    if ctx.version != "1.0" or not ctx.is_served_by(received):
        return
    token = string_at(webhook_in(ctx.a2a_request), "token")
    task_id = ctx.a2a_request.task_id or received.event.task_id
    if not token or not task_id or BLANK_MARK in token:
        return
    for other in ctx.peer.webhooks.values():
        if other.task_id not in (None, task_id) and other.config.get("token") == token:
            yield SHARED_TOKEN(f"The configs of the tasks {shown(other.task_id)} and {shown(task_id)} have one token")
            return


@on_event(op.DELETE_PUSH_CONFIG)
def _second_delete(ctx: LintContext, received: EventContext) -> Problems:
    error, config_id = received.event.error, string_at(ctx.params, "id")
    # TaskNotFound is a fair answer, since the task may have been purged in between.
    if ctx.version != "1.0" or error in (None, "TaskNotFound") or is_gateway_error(ctx.status, error):
        return
    requested = ctx.a2a_request.task_id, config_id
    if any(each.deleted_at and (each.task_id, each.id) == requested for each in ctx.peer.webhooks.values()):
        yield SECOND_DELETE(f"The config {shown(config_id)} was deleted, and deleting it again got {one_line(error)}")
