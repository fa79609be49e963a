"""Webhooks: their configs, and what is delivered to them."""

import ipaddress
from contextlib import suppress

from a2atap.lint.registry import CLIENT, ERROR, PEER, WARNING, LintRule, Problems, on_end, on_event, on_request
from a2atap.lint.rules.shapes import result_flaws
from a2atap.lint.state import PRIVATE_WEBHOOK, EventContext, LintContext, RegisteredWebhook
from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.routing.webhooks import TOKEN_HEADER, webhook_in
from a2atap.protocol.schema.validation import Fault, shown
from a2atap.util.text import one_line
from a2atap.util.urls import Origin
from a2atap.util.values import get_in, list_at, string_at

CREDENTIALS = LintRule(
    "push/credentials",
    ERROR,
    PEER,
    ("4.3.3", "6.9"),
    "A push lacks the credentials of its config's authentication, or has others.",
    "Send `Authorization: SCHEME CREDENTIALS` from the config. The Python 0.3 SDK's sender ignores them.",
    WARNING,
)
TOKEN = LintRule(
    "push/token",
    WARNING,
    PEER,
    ("4.3.1", "9.5"),
    "A push lacks its config's token, so the webhook can't tell that it is genuine.",
    f"Send the token in {TOKEN_HEADER}.",
)
SHAPE = LintRule(
    "push/shape",
    ERROR,
    PEER,
    ("4.3.3", "9.5"),
    "A push is not a POST of a valid event.",
    "In 1.0, send a StreamResponse: one of task, message, statusUpdate and artifactUpdate, with no envelope. "
    "In 0.3, send the Task.",
)
OTHER_VERSION = LintRule(
    "push/newer-shape",
    WARNING,
    PEER,
    ("", "9.5"),
    "A 0.3 client's webhook gets 1.0 events, as it does from the official Python SDK.",
    "Have the webhook read both shapes, or push the whole Task to 0.3 clients.",
)
FOREIGN = LintRule(
    "push/foreign-task",
    WARNING,
    PEER,
    ("3.1.7", "7.5"),
    "A webhook gets a push about a task for which it was not registered.",
    "Keep the configs by task, and send each task's events to its own.",
)
UNACKNOWLEDGED = LintRule(
    "push/unacknowledged",
    WARNING,
    CLIENT,
    ("4.3.3", "9.5"),
    "A webhook could not be reached, or did not answer with 2xx.",
    "Answer 2xx at once, and do the work afterwards. Check that the peer can reach the URL.",
)
UNDELIVERED = LintRule(
    "push/undelivered",
    WARNING,
    PEER,
    ("4.3.3", "9.5"),
    "A task changed, and nothing came to its webhook. Only `probe` can tell.",
    "Give the server a push sender as well as a config store. From a container, it needs --push-url.",
)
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
    "push/plain-http", WARNING, CLIENT, ("13.2", "10.2"), "A webhook off loopback has no TLS.", "Use an https URL."
)
PRIVATE_ADDRESS = LintRule(
    "push/private-address",
    WARNING,
    PEER,
    ("13.2", "10.2"),
    "A peer on another machine accepted a webhook on a loopback or link-local address, which invites request forgery.",
    "Refuse webhooks on private, loopback and link-local addresses.",
)

_IN_FLIGHT_SECONDS = 1


@on_request(*op.SENDS, op.CREATE_PUSH_CONFIG)
def _registering(watch: LintContext) -> Problems:
    if (config := webhook_in(watch.a2a_request)) is None:
        return
    webhook = RegisteredWebhook(config, watch.version, watch.a2a_request.task_id)
    key = webhook.task_id or watch.exchange.at, string_at(config, "id") or ""
    watch.webhook = watch.peer.webhooks[key] = webhook
    if (origin := Origin.of(config["url"])) and origin.scheme == "http" and not origin.is_local:
        yield PLAIN_HTTP(f"The webhook is {shown(config['url'], 120)}")


@on_event(*op.SENDS, op.CREATE_PUSH_CONFIG)
def _registered(watch: LintContext, heard: EventContext) -> Problems:
    if (webhook := watch.webhook) is None or not watch.is_served_by(heard):
        return
    webhook.task_id = webhook.task_id or heard.event.task_id
    if watch.method == op.CREATE_PUSH_CONFIG:
        webhook.id, webhook.created_at = string_at(heard.event.body, "id"), heard.frame.at
        if watch.task:
            watch.task.is_accounted_for = True
    home, url = Origin.of(watch.exchange.request.url), webhook.config["url"]
    is_asked = (string_at(webhook.config, "id") or "").startswith(PRIVATE_WEBHOOK)
    if is_asked or (home and not home.is_local and _is_private(Origin.of(url))):
        yield PRIVATE_ADDRESS(f"The peer accepted the webhook {shown(url, 120)}")


def _is_private(origin: Origin | None) -> bool:
    with suppress(ValueError):
        return origin is not None and (origin.is_local or ipaddress.ip_address(origin.host).is_link_local)
    return False


@on_event(op.GET_PUSH_CONFIG, op.LIST_PUSH_CONFIGS)
def _kept(watch: LintContext, heard: EventContext) -> Problems:
    body, error, is_list = heard.event.body, heard.event.error, watch.method == op.LIST_PUSH_CONFIGS
    if error not in (None, "TaskNotFound") or heard.event.problem or watch.exchange.replayed:
        return
    returned = {
        string_at(each, "id"): get_in(each, "url") for each in (list_at(body, "configs") if is_list else [body])
    }
    is_partial = is_list and (string_at(body, "nextPageToken") or string_at(watch.params, "pageToken"))
    for webhook in watch.peer.webhooks.values():
        is_meant = is_list or webhook.id == string_at(watch.params, "id")
        if webhook.task_id != watch.a2a_request.task_id or not (webhook.id and is_meant):
            continue
        name, is_there = shown(webhook.id), webhook.id in returned
        if webhook.deleted_at and is_there and webhook.deleted_at < watch.exchange.at:
            yield AFTER_DELETE(f"The config {name} was deleted, and {watch.method} still returns it")
        elif webhook.deleted_at or webhook.created_at > watch.exchange.at:
            continue
        elif is_there and returned[webhook.id] != webhook.config["url"]:
            yield CONFIG_LOST(
                f"The config {name} was {shown(webhook.config['url'])}, and is now {shown(returned[webhook.id])}"
            )
        elif not (is_there or is_partial or watch.ended_as):
            yield CONFIG_LOST(f"The config {name} was accepted, and {watch.method} does not return it")


@on_end(op.DELETE_PUSH_CONFIG)
def _deleted(watch: LintContext) -> Problems:
    for webhook in watch.peer.webhooks.values() if 200 <= watch.status < 300 and not watch.error else ():
        if (webhook.task_id, webhook.id) == (watch.a2a_request.task_id, string_at(watch.params, "id")):
            webhook.deleted_at = webhook.deleted_at or watch.exchange.ended_at
    yield from ()


@on_request(op.PUSH)
def _delivery(watch: LintContext) -> Problems:
    """Several configs may have one URL, and a push that suits any of them is right."""
    url, task_id = watch.exchange.request.url, watch.a2a_request.task_id
    here = [each for each in watch.peer.webhooks.values() if each.config["url"] == url]
    own = [each for each in here if each.task_id in (task_id, None)]
    if not (its := own or here):
        return
    watch.webhook = its[-1]
    if task_id and not (own or watch.peer.webhooks.has_forgotten or watch.exchange.rewritten):
        yield FOREIGN(f"The webhook is for the task {shown(its[-1].task_id)}, and got a push about {shown(task_id)}")
    if all(each.deleted_at and each.deleted_at + _IN_FLIGHT_SECONDS < watch.exchange.at for each in its):
        yield AFTER_DELETE(f"A push came to {shown(url, 120)} after its config was deleted", "push")
    complaints = [list(_credentials(watch, each)) for each in its]
    yield from complaints[-1] if all(complaints) else ()


def _credentials(watch: LintContext, webhook: RegisteredWebhook) -> Problems:
    scheme, secret = (string_at(webhook.config, "authentication", key) for key in ("scheme", "credentials"))
    token, authorization = string_at(webhook.config, "token"), watch.header("authorization")
    if secret and authorization and (scheme or "").lower() not in ("bearer", "basic"):
        secret = None  # redaction hides an unknown scheme together with its credentials, so they can't be compared
    if secret and not authorization:
        yield CREDENTIALS(f"The config has {shown(scheme)} credentials, and the push has no Authorization")
    elif secret and not _carries(authorization, secret):
        yield CREDENTIALS("The push's Authorization has other credentials than its config")
    elif secret and scheme and not authorization.lower().startswith(f"{scheme.lower()} "):
        yield CREDENTIALS(f"The config has the scheme {shown(scheme)}, and the push's Authorization does not")
    is_wrong = bool(watch.header(TOKEN_HEADER.lower()))
    # The JavaScript SDK sends the authentication in place of the token.
    if (
        token
        and (is_wrong or not authorization)
        and not any(_carries(value, token) for _, value in watch.exchange.request.headers)
    ):
        yield TOKEN(f"The config has a token, and the push has {'another' if is_wrong else 'no'} {TOKEN_HEADER}")


def _carries(value: str, secret: str) -> bool:
    """Redacted values are compared by their marks."""
    return (mark[0] if (mark := MARK.search(secret)) else secret) in value


@on_event(op.PUSH)
def _body(watch: LintContext, heard: EventContext) -> Problems:
    asked = watch.webhook.version if watch.webhook else watch.version
    if watch.exchange.request.truncated or asked == "0.1":
        return
    if (verb := watch.exchange.request.verb) != "POST":
        yield SHAPE(f"The push is sent with {one_line(verb)}, and must be a POST", "verb")
    if heard.event.problem:
        yield SHAPE(f"The push is {one_line(heard.event.problem, 100)}")
    elif get_in(heard.document, "jsonrpc") or (asked, watch.version) == ("1.0", "0.3"):
        yield SHAPE(f"The push is not a StreamResponse. It is {shown(heard.document)}")
    else:
        if (asked, watch.version) == ("0.3", "1.0"):
            yield OTHER_VERSION(f"The webhook was registered in 0.3, and got {shown(heard.document, 40)}")
        for flaw in result_flaws(watch.a2a_request.dialect, op.PUSH, heard, "push"):
            if flaw.fault not in (Fault.UNKNOWN, Fault.LEFTOVER) and (
                flaw.fault is not Fault.ZONE or watch.version == "1.0"
            ):
                yield SHAPE(str(flaw), flaw.topic)


@on_end(op.PUSH)
def _acknowledged(watch: LintContext) -> Problems:
    exchange, url = watch.exchange, shown(watch.exchange.request.url, 120)
    if watch.status >= 300:
        yield UNACKNOWLEDGED(f"The webhook {url} answered HTTP {watch.status}")
    elif exchange.ended is EndReason.UNREACHABLE:
        yield UNACKNOWLEDGED(f"The webhook {url} could not be reached: {one_line(exchange.reason or '', 120)}")
