"""Rules for where credentials are sent, and for whether a peer enforces them.

Traffic is redacted before it is linted, so these checks compare placeholders and never see the secrets.
"""

import re
from urllib.parse import parse_qsl

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import (
    CLIENT,
    EITHER,
    ERROR,
    NOTE,
    PEER,
    WARNING,
    LintRule,
    Problems,
    on_end,
    on_event,
    on_request,
)
from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.omissions import Omission, omits
from a2atap.model.secret_values import KEY_FORMATS, KEY_OPENINGS
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import api_key_names, plain_scheme
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.schema.validation import shown
from a2atap.util.urls import Origin
from a2atap.util.values import Json, get_in, list_at, members, object_at, string_at

CLEAR_TEXT = LintRule(
    "security/clear-text",
    WARNING,
    CLIENT,
    ("13.4", "4.1"),
    "Credentials are sent without TLS to another machine.",
    "Call the peer over https.",
)
SHARED = LintRule(
    "security/shared-credential",
    WARNING,
    CLIENT,
    ("", ""),
    "One credential is sent to two peers, either of which could use it on the other. A cassette can't show this.",
    "Get a credential for each peer, with that peer as its audience, and do not pass on your caller's.",
)
SECRET_IN_MESSAGE = LintRule(
    "security/secret-in-message",
    WARNING,
    EITHER,
    ("7.6.3", "4.3"),
    "A message or an artifact has a secret in it: something that was redacted, or that looks like a key.",
    "Send credentials in headers. Messages are stored in task history, and shown to models.",
)
SERVED_WITHOUT_AUTH = LintRule(
    "security/served-without-auth",
    ERROR,
    PEER,
    ("7.4", "4.4"),
    "A call with none of the credentials that the card requires was served.",
    "The SDKs only publish the requirement. Enforce it in middleware, on every binding.",
)
OPEN_EXTENDED_CARD = LintRule(
    "security/open-extended-card",
    WARNING,
    PEER,
    ("13.3", "7.10"),
    "The extended card was served with no credentials. The spec forbids that, and the official SDKs leave it to you.",
    "Declare a security scheme, and enforce it.",
)
OTHER_CREDENTIALS = LintRule(
    "security/other-credentials",
    WARNING,
    PEER,
    ("13.1", "4.6"),
    "A task was served to a caller without the credentials that created it. A refreshed token also triggers this.",
    "Store each task's owner, and answer anyone else with TaskNotFound.",
)
NO_CHALLENGE = LintRule(
    "security/no-challenge",
    WARNING,
    PEER,
    ("7.4", "4.4"),
    "A 401 does not say how to authenticate.",
    "Send WWW-Authenticate with it.",
)
CLAIMED_PRINCIPAL = LintRule(
    "security/claimed-principal",
    NOTE,
    CLIENT,
    ("7", "4.3"),
    "A call with no credentials names a user in its metadata, where any client can write any name.",
    "Do not use that name for authorization. Carry identity in a credential that the peer can verify.",
)

_PRINCIPAL = re.compile(
    r"(.*[._/:-])?(user([_-]?(id|name|email))?|principal([_-]?id)?|on[_-]?behalf[_-]?of|sub|subject[_-]?id)", re.I
)
_KEY_OPENINGS = tuple(opening.encode() for opening in ("[redacted", *KEY_OPENINGS))
_KEYS = {"something that was redacted": MARK, **KEY_FORMATS}
# These change with each request, or are set by a browser, so they don't identify the caller.
_NO_IDENTITY = re.compile(r"cookie|signature|dpop|[cx]srf|proxy-|^authorization: (aws4|digest|negotiate)", re.I)
_LARGE_BODY = 2**20
_CALLS = tuple(op.BY_NAME)


def _credentials(ctx: LintContext) -> dict[str, str]:
    """Maps each placeholder in the request's headers and URL to the "name: value" that contains it."""
    request = ctx.exchange.request
    places = [pair for pair in (*request.headers, ("the URL", request.url)) if "[redacted" in pair[1]]
    return {placeholder[0]: f"{name}: {value}" for name, value in places for placeholder in MARK.finditer(value)}


def caller_credentials(ctx: LintContext) -> frozenset[str]:
    """Returns the placeholders that identify the caller, or a blank one if none of its credentials does."""
    credentials = _credentials(ctx)
    stable = frozenset(placeholder for placeholder, place in credentials.items() if not _NO_IDENTITY.search(place))
    if ctx.card and credentials and (sent := ctx.header("cookie")):
        declared = api_key_names(ctx.card.body)
        cookies = (each.strip().partition("=") for each in sent.split(";"))
        stable |= {value for name, _, value in cookies if name in declared}
    return stable or frozenset([BLANK_MARK] if credentials else [])


@on_request(*_CALLS, op.GET_CARD)
def _sent_credentials(ctx: LintContext) -> Problems:
    credentials = _credentials(ctx)
    if credentials and (origin := Origin.of(ctx.exchange.request.url)):
        for placeholder, place in credentials.items():
            name = place.partition(":")[0]
            if origin.scheme == "http" and not origin.is_local:
                yield CLEAR_TEXT(f"The credential in {shown(name)} went to {origin}", shown(name))
            if placeholder not in ctx.run.credentials:
                ctx.run.credentials[placeholder] = ctx.exchange.peer, str(origin)
            peer, where = ctx.run.credentials[placeholder]
            if placeholder != BLANK_MARK and peer != ctx.exchange.peer and where != str(origin):
                yield SHARED(f"The credential in {shown(name)} was also sent to the peer {shown(peer)}", peer)
    elif ctx.method in op.SENDS:
        keys = [*object_at(ctx.params, "metadata"), *object_at(ctx.params, "message", "metadata")]
        if key := next((key for key in keys if _PRINCIPAL.fullmatch(key[-100:])), None):
            yield CLAIMED_PRINCIPAL(f"The metadata has {shown(key)}, and the call has no credentials")


@on_request(*op.SENDS)
def _secrets_in_request(ctx: LintContext) -> Problems:
    if _may_contain_secret(ctx.exchange.request.body):
        yield from _secrets(
            "The message", [get_in(ctx.params, "message"), {"metadata": get_in(ctx.params, "metadata")}]
        )


@on_event(*op.SENDS, op.GET_TASK, op.SUBSCRIBE, op.PUSH)
def _secrets_in_reply(ctx: LintContext, received: EventContext) -> Problems:
    event = received.event
    if _may_contain_secret(received.frame.data or ctx.exchange.request.body):
        is_echo = get_in(event.agent_message, "role") == "ROLE_USER"
        contents = [None if is_echo else event.agent_message, get_in(event.subject, "artifact")]
        yield from _secrets("The answer", [*contents, *list_at(event.subject, "artifacts")])


def _may_contain_secret(body: bytes) -> bool:
    """A cheap test that saves searching most bodies. A large one is usually a file, which the search skips."""
    return len(body) > _LARGE_BODY or any(opening in body for opening in _KEY_OPENINGS)


def _secrets(what: str, holders: list[Json]) -> Problems:
    """Reports secrets in text, data and metadata, without quoting them.

    File parts are skipped: a URL may need its signature, and raw bytes can match any pattern.
    """
    contents = [
        [
            get_in(holder, "metadata"),
            *([get_in(part, key) for key in ("text", "data", "metadata")] for part in list_at(holder, "parts")),
        ]
        for holder in holders
    ]
    texts = [text for _, _, text in members(contents) if isinstance(text, str)]
    for kind, pattern in _KEYS.items():
        if any(map(pattern.search, texts)):
            yield SECRET_IN_MESSAGE(f"{what} has {kind} in it", kind)


@on_event(*_CALLS)
def _access_control(ctx: LintContext, received: EventContext) -> Problems:
    if not ctx.is_served_by(received) or ctx.exchange.replayed or omits(ctx.exchange, Omission.CREDENTIALS):
        return
    card = ctx.card
    if card and (missing := _missing_credentials(ctx, card)):
        yield SERVED_WITHOUT_AUTH(f"{ctx.method} was served without {missing}")
    elif ctx.method == op.GET_EXTENDED_CARD and card and not _credentials(ctx):
        if not any(_may_satisfy(ctx, each) for each in object_at(card.normal, "securitySchemes").values()):
            yield OPEN_EXTENDED_CARD("The extended card was served to a call with no credentials")
    elif ctx.is_new_task and received.task:
        received.task.creator_credentials = caller_credentials(ctx)
    else:
        listed = (ctx.peer.tasks.get(string_at(each, "id") or "") for each in list_at(received.event.body, "tasks"))
        for task in (ctx.task, *listed):
            if task and task.creator_credentials and (identity := caller_credentials(ctx)) != task.creator_credentials:
                whom = "other credentials" if identity else "a call with no credentials"
                yield OTHER_CREDENTIALS(f"{ctx.method} served the task {shown(task.id)} to {whom}", whom)


def _missing_credentials(ctx: LintContext, card: FetchedCard) -> str | None:
    """Describes the credentials that the card requires, if the request lacks them."""
    schemes = object_at(card.normal, "securitySchemes")
    choices = [object_at(each, "schemes") for each in list_at(card.normal, "securityRequirements")]
    if choices and not any(all(_may_satisfy(ctx, schemes.get(name)) for name in choice) for choice in choices):
        return f"the credentials that the card requires, {' or '.join(shown([*choice]) for choice in choices[:5])}"
    return None


def _may_satisfy(ctx: LintContext, scheme: Json) -> bool:
    """Whether the request may satisfy a security scheme. True for one that a request can't show, such as mutual TLS."""
    scheme = plain_scheme(scheme)
    if name := string_at(scheme, "apiKeySecurityScheme", "name"):
        query = parse_qsl(path_and_query(ctx.exchange.request.url)[1])
        return bool(ctx.header(name.lower()) or name in dict(query) or f"{name}=" in ctx.header("cookie"))
    if not any(f"{kind}SecurityScheme" in object_at(scheme) for kind in ("httpAuth", "oauth2", "openIdConnect")):
        return True
    sent, wanted = ctx.header("authorization").lower(), string_at(scheme, "httpAuthSecurityScheme", "scheme")
    return bool(sent) and sent.startswith("basic ") == ((wanted or "").lower() == "basic")


@on_end(*_CALLS, op.GET_CARD)
def _challenge(ctx: LintContext) -> Problems:
    if ctx.status == 401 and not ctx.reply_header("www-authenticate"):
        yield NO_CHALLENGE(f"{ctx.method} got HTTP 401 with no WWW-Authenticate")
