"""Rules for a call that did not reach the agent, or that a gateway or a web framework answered."""

import re

from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, EITHER, NOTE, PEER, WARNING, LintRule, Problem, Problems, on_end
from a2atap.lint.rules.credentials import caller_credentials
from a2atap.lint.rules.failure.addresses import blame_address
from a2atap.lint.rules.failure.evidence import cause_in, duration, error_name, error_words, has_faulty_request
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import one_line
from a2atap.util.values import object_at

ERROR_PAGE = LintRule(
    "http/error-page",
    WARNING,
    EITHER,
    ("3.3.2", "8"),
    "A call failed with an HTTP status and no A2A error: the answer of a gateway or a web framework.",
    "Find the status in the log of the peer, or of the gateway in front of it.",
)
UNREACHABLE = LintRule(
    "http/unreachable",
    WARNING,
    PEER,
    ("8.3.1", "5.6.1"),
    "No connection to the peer could be made, or its TLS handshake failed.",
    "Check that the peer is running at that address.",
)
CUT = LintRule(
    "http/cut",
    WARNING,
    PEER,
    ("", ""),
    "The peer closed the connection before its reply was complete.",
    "Look for a crash in the peer, or for a gateway's timeout. Long work needs a stream, or returnImmediately.",
)
REDIRECTED = LintRule(
    "card/redirected-endpoint",
    WARNING,
    PEER,
    ("8.3.1", "5.6.1"),
    "A call was answered with a redirect. The Python SDKs follow none, and others may drop the body or credentials.",
    "Put the final URL in the card. A missing or extra closing slash is the usual cause.",
)
DENIED = LintRule(
    "security/denied",
    NOTE,
    EITHER,
    ("7.4", "4.4"),
    "A call was refused for its credentials, or for having none.",
    "Send a credential of a scheme that the card declares. Check its expiry, its audience and its scopes.",
)
RATE_LIMITED = LintRule(
    "http/rate-limited",
    NOTE,
    CLIENT,
    ("", ""),
    "A call was refused for a rate limit or a quota.",
    "Call less often, and wait for as long as Retry-After says. Or have the peer raise the limit.",
)

_OF_A_WRONG_ADDRESS = (400, 404, 405, 410, 421, 422, 501)
_CURES_BY_STATUS = {
    404: "Check the path, and any prefix that a gateway adds or strips.",
    405: "Check the path and the HTTP method. JSON-RPC takes only POST.",
    406: "Accept application/json, and text/event-stream for a stream.",
    411: "Send a Content-Length, or let the gateway take a chunked body.",
    413: "Raise the body limit of the peer or its gateway, or send large files by URL.",
    415: "Send application/json, in a content encoding that the peer reads.",
    431: "Send smaller headers, or raise the peer's limit on them.",
    500: "Read the peer's log for the exception, and have it answer with an A2A error.",
    502: "Check that the agent behind the gateway is running, and read its log for a crash.",
    503: "Check that the agent is running and is not overloaded. The client can retry after a pause.",
    504: "Raise the gateway's timeout. Long work needs a stream, or returnImmediately.",
}
_CURES_BY_REASON = {
    "certificate": "Serve a certificate that is valid for this host, or trust its authority with --upstream-ca.",
    r"\b(tls|ssl)\b|handshake": "Check that the port speaks TLS, and whether it wants a client certificate.",
    "name or service|name resolution|nodename|getaddrinfo": "Use a host name that resolves where the client runs.",
}


@on_end()
def _ending(ctx: LintContext) -> Problems:
    exchange, status = ctx.exchange, ctx.status
    if ctx.method == op.PUSH or (status < 300 and not ctx.call.failure):
        return
    if exchange.ended is EndReason.UNREACHABLE:
        yield blame_address(ctx, _unreachable(ctx))
    elif exchange.ended is EndReason.PEER_CLOSED and not (ctx.method in op.STREAMS and ctx.events):
        when = "during the" if status else "with no"
        yield CUT(f"The connection closed {when} reply to {one_line(ctx.method)}, after {duration(ctx)}", cause=when)
    elif status in (401, 403) or ctx.error in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
        yield _denied(ctx)
    elif status == 429 or ctx.error == "RESOURCE_EXHAUSTED":
        pause = f", with Retry-After {shown(wait)}" if (wait := ctx.reply_header("retry-after")) else ""
        words = error_words(ctx)
        yield RATE_LIMITED(f"{one_line(ctx.method)} got {error_name(ctx)}{pause}{words}", cause=cause_in(words))
    elif status >= 400 and _has_no_a2a_error(ctx) and not _is_expected_status(ctx):
        yield _error_page(ctx)
    elif 300 <= status < 400 and ctx.method in op.BY_NAME and (location := ctx.reply_header("location")):
        message = f"{shown(exchange.request.url, 120)} answered HTTP {status}, pointing at {shown(location, 120)}"
        yield blame_address(ctx, REDIRECTED(message))


def _unreachable(ctx: LintContext) -> Problem:
    reason = one_line(ctx.exchange.reason or "", 160).rstrip(".")
    cures = (cure for pattern, cure in _CURES_BY_REASON.items() if re.search(pattern, reason, re.I))
    message = f"{shown(ctx.exchange.request.url, 120)} could not be reached: {reason}"
    return UNREACHABLE(message, cure=next(cures, UNREACHABLE.cure), cause=cause_in(reason))


def _denied(ctx: LintContext) -> Problem:
    schemes = [*object_at(ctx.card.normal, "securitySchemes")] if ctx.card else []
    sent = "its credentials" if caller_credentials(ctx) else "no credentials"
    words = error_words(ctx)
    message = f"{one_line(ctx.method)}, sent with {sent}, got {error_name(ctx)}{words}"
    if challenge := ctx.reply_header("www-authenticate"):
        message += f". The challenge is {shown(challenge, 120)}"
    topic, cause = ctx.error if ctx.status < 300 and ctx.error else str(ctx.status), f"{sent}{cause_in(words)}"
    if ctx.card and not schemes and not caller_credentials(ctx):
        cure = "Declare the scheme in the card, and require it there, so that clients know what to send."
        return DENIED(f"{message}. The card declares no securitySchemes", topic, PEER, cure=cure, cause=cause)
    declared = f". The card declares {shown(schemes)}" if schemes else ""
    return DENIED(message + declared, topic, CLIENT, cause=cause)


def _error_page(ctx: LintContext) -> Problem:
    status, words = ctx.status, error_words(ctx)
    where = f"{one_line(ctx.method)} at {shown(ctx.exchange.request.url, 120)}"
    message = f"{where} got HTTP {status}, as {shown(ctx.reply_header('content-type'))}{words}"
    if status in (404, 405, 410):  # the server did not get as far as the body
        side = PEER if ctx.reported.isdisjoint(("card/undeclared-binding", "card/tenant")) else CLIENT
    else:
        side = CLIENT if status < 500 and has_faulty_request(ctx) else PEER
    problem = ERROR_PAGE(message, str(status), side, cure=_CURES_BY_STATUS.get(status, ""), cause=cause_in(words))
    may_be_about_the_task = ctx.binding == "rest" and ctx.a2a_request.task_id is not None
    return blame_address(ctx, problem) if status in _OF_A_WRONG_ADDRESS and not may_be_about_the_task else problem


def _has_no_a2a_error(ctx: LintContext) -> bool:
    """In 0.3 HTTP+JSON, any 404 with a message reads as TaskNotFound, which a send that names no task can't get."""
    is_misread = ctx.a2a_request.dialect.is_old_proto and ctx.is_new_task and ctx.error == "TaskNotFound"
    return ctx.error in (None, HTTP_ERROR) or is_misread


def _is_expected_status(ctx: LintContext) -> bool:
    """Whether an HTTP error with no A2A error is normal for this call, or is covered by another rule."""
    is_unknown_route = ctx.binding == "rest" and ctx.method not in op.METHODS
    # The spec gives two HTTP methods for subscribing, so a client may try both.
    tried_other_http_method = ctx.status == 405 and ctx.method == op.SUBSCRIBE
    was_to_be_refused = ctx.status < 500 and any(expected.if_other for expected in ctx.expected_errors)
    return was_to_be_refused or ctx.method == op.GET_CARD or is_unknown_route or tried_other_http_method
