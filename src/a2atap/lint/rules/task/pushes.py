"""Rules for the push notifications that are delivered to webhooks."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import CLIENT, ERROR, PEER, WARNING, LintRule, Problems, on_end, on_event, on_request
from a2atap.lint.rules.task.push_configs import AFTER_DELETE
from a2atap.lint.rules.wire.shapes import result_flaws
from a2atap.lint.state import RegisteredWebhook
from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.routing.webhooks import TOKEN_HEADER
from a2atap.protocol.schema.validation import Fault, shown
from a2atap.util.text import one_line
from a2atap.util.values import get_in, string_at

CREDENTIALS = LintRule(
    "push/credentials",
    ERROR,
    PEER,
    ("4.3.3", "6.9"),
    "A push lacks the credentials in its config's authentication, or has different ones.",
    "Send `Authorization: SCHEME CREDENTIALS` from the config. The Python 0.3 SDK's sender ignores them.",
    WARNING,
)
TOKEN = LintRule(
    "push/token",
    WARNING,
    PEER,
    ("", ""),
    "A push lacks its config's token, so the webhook can't tell that it is genuine. "
    "The spec shows the header only in an example of 0.3, and the official SDKs send it.",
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
    WARNING,
)
OTHER_VERSION = LintRule(
    "push/newer-shape",
    WARNING,
    PEER,
    ("", "9.5"),
    "A 0.3 client's webhook gets 1.0 events, as it does from the official Python SDK.",
    "Have the webhook read both shapes, or push the whole Task to 0.3 clients.",
    loses_answer=True,
)
BARE_UPDATE = LintRule(
    "push/bare-update",
    WARNING,
    PEER,
    ("", "9.5"),
    "A 0.3 client's webhook gets an update or a message, where 0.3 pushes the whole Task.",
    "Push the Task, with its status and artifacts. Updates are for streams.",
    loses_answer=True,
)
FOREIGN = LintRule(
    "push/foreign-task",
    WARNING,
    PEER,
    ("3.1.7", "7.5"),
    "A webhook gets a push about a task for which it was not registered.",
    "Keep the configs by task, and send a task's events only to that task's webhooks.",
)
UNACKNOWLEDGED = LintRule(
    "push/unacknowledged",
    ERROR,
    CLIENT,
    ("4.3.3", ""),
    "A webhook did not answer a push with 2xx. It is a warning if the webhook could not be reached, or turned the "
    "push away with 401, 403 or 429, as the spec lets it.",
    "Answer 2xx at once, and do the work afterwards.",
    WARNING,
)
UNDELIVERED = LintRule(
    "push/undelivered",
    WARNING,
    PEER,
    ("4.3.3", "9.5"),
    "A task changed, and nothing came to its webhook. Only `probe` checks this. "
    "The spec requires an attempt, and the probe can't see one that is late or does not reach it.",
    "Give the server a push sender as well as a config store. If it runs in a container, give `probe` a --push-url.",
    loses_answer=True,
)

_IN_FLIGHT_SECONDS = 1
_BARE_KINDS = {"task": "Task", "message": "Message", "status": "status-update", "artifact": "artifact-update"}


@on_request(op.PUSH)
def _delivery(ctx: LintContext) -> Problems:
    """Checks a push against its webhook's configs. Several may share a URL, and the push need only match one."""
    url, task_id = ctx.exchange.request.url, ctx.a2a_request.task_id
    at_url = [each for each in ctx.peer.webhooks.values() if each.config["url"] == url]
    for_task = [each for each in at_url if each.task_id in (task_id, None)]
    if not (candidates := for_task or at_url):
        return
    ctx.webhook = candidates[-1]
    if task_id and not (for_task or ctx.peer.webhooks.has_evicted or ctx.exchange.rewritten):
        yield FOREIGN(
            f"The webhook is for the task {shown(candidates[-1].task_id)}, and got a push about {shown(task_id)}"
        )
    if all(each.deleted_at and each.deleted_at + _IN_FLIGHT_SECONDS < ctx.exchange.at for each in candidates):
        yield AFTER_DELETE(f"A push came to {shown(url, 120)} after its config was deleted", "push")
    problems = [list(_credentials(ctx, each)) for each in candidates]
    if all(problems):
        yield from problems[-1]


def _credentials(ctx: LintContext, webhook: RegisteredWebhook) -> Problems:
    scheme, secret = (string_at(webhook.config, "authentication", key) for key in ("scheme", "credentials"))
    token, authorization = string_at(webhook.config, "token"), ctx.header("authorization")
    if secret and authorization and (scheme or "").lower() not in ("bearer", "basic"):
        secret = None  # redaction hides an unknown scheme together with its credentials, so they can't be compared
    if secret and not authorization:
        yield CREDENTIALS(f"The config has {shown(scheme)} credentials, and the push has no Authorization")
    elif secret and not _contains_secret(authorization, secret):
        yield CREDENTIALS("The push's Authorization has other credentials than its config")
    elif secret and scheme and not authorization.lower().startswith(f"{scheme.lower()} "):
        yield CREDENTIALS(f"The config has the scheme {shown(scheme)}, and the push's Authorization does not")
    has_token_header = bool(ctx.header(TOKEN_HEADER.lower()))
    # The JavaScript SDK sends the authentication in place of the token.
    if (
        token
        and (has_token_header or not authorization)
        and not any(_contains_secret(value, token) for _, value in ctx.exchange.request.headers)
    ):
        yield TOKEN(
            f"The config has a token, and the push has {'another' if has_token_header else 'no'} {TOKEN_HEADER}"
        )


def _contains_secret(value: str, secret: str) -> bool:
    """Whether a header value contains the secret. A redacted secret is compared by its placeholder."""
    placeholder = MARK.search(secret)
    return (placeholder[0] if placeholder else secret) in value


@on_event(op.PUSH)
def _body(ctx: LintContext, received: EventContext) -> Problems:
    asked = ctx.webhook.version if ctx.webhook else ctx.version
    if ctx.exchange.request.truncated or asked == "0.1":
        return
    if (verb := ctx.exchange.request.verb) != "POST":
        yield SHAPE(f"The push is sent with {one_line(verb)}, and must be a POST", "verb")
    if received.event.problem:
        yield SHAPE(f"The push is {one_line(received.event.problem, 100)}")
    elif get_in(received.document, "jsonrpc"):
        wanted = "StreamResponse" if asked == "1.0" else "Task"
        yield SHAPE(f"The push is not a {wanted}. It is wrapped in a JSON-RPC envelope: {shown(received.document)}")
    elif (asked, ctx.version) == ("1.0", "0.3"):
        bare = _BARE_KINDS.get(received.event.kind, "object")
        yield SHAPE(f"The push is not a StreamResponse, as 1.0 wants. It is a bare {bare}: {shown(received.document)}")
    else:
        if (asked, ctx.version) == ("0.3", "1.0"):
            yield OTHER_VERSION(
                f"The webhook was registered in 0.3, which pushes a Task, and got the 1.0 StreamResponse "
                f"{shown(received.document, 40)}"
            )
        elif asked == "0.3" and received.event.kind in ("status", "artifact", "message"):
            yield BARE_UPDATE(
                f"The push is a bare {_BARE_KINDS[received.event.kind]}, and a 0.3 webhook expects the whole Task: "
                f"{shown(received.document, 120)}",
                received.event.kind,
            )
        for flaw in result_flaws(ctx.a2a_request.dialect, op.PUSH, received, "push"):
            is_allowed_zone = flaw.fault is Fault.ZONE and ctx.version != "1.0"
            if flaw.fault not in (Fault.UNKNOWN, Fault.LEFTOVER) and not is_allowed_zone:
                yield SHAPE(str(flaw), flaw.topic)


@on_end(op.PUSH)
def _acknowledged(ctx: LintContext) -> Problems:
    exchange, url = ctx.exchange, shown(ctx.exchange.request.url, 120)
    if ctx.status in (401, 403):
        cure = "Put the credentials that the webhook wants in the config, and check that the peer sends them."
        message = f"The webhook {url} answered HTTP {ctx.status} to a push with {_credentials_sent(ctx)}"
        yield UNACKNOWLEDGED(message, cure=cure, cause="denied", at_most=WARNING)
    elif ctx.status >= 300:
        yield UNACKNOWLEDGED(
            f"The webhook {url} answered HTTP {ctx.status}", at_most=WARNING if ctx.status == 429 else ERROR
        )
    elif exchange.ended is EndReason.UNREACHABLE:
        message = f"The webhook {url} could not be reached: {one_line(exchange.reason or '', 120)}"
        yield UNACKNOWLEDGED(
            message, cure="Check that the peer can reach the URL.", cause="unreachable", at_most=WARNING
        )


def _credentials_sent(ctx: LintContext) -> str:
    sent = " and ".join(name for name in ("Authorization", TOKEN_HEADER) if ctx.header(name.lower()))
    authentication = get_in(ctx.webhook.config, "authentication") if ctx.webhook else None
    is_empty = authentication and not string_at(authentication, "credentials")
    return (sent or "no Authorization and no token") + (". The config's credentials are empty" if is_empty else "")
