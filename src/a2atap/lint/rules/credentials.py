"""Where credentials go, and what they open. They are redacted by now, so their marks stand for them."""

import re
from urllib.parse import parse_qsl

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
from a2atap.lint.state import EventContext, FetchedCard, LintContext
from a2atap.model.fingerprints import BLANK_MARK, MARK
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
    ("7.6.3", "4.3"),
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
    "A task was served to other credentials than created it, or to none. A refreshed token looks the same.",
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
    "Do not authorize by it. Carry identity in a credential that the peer can verify.",
)

_PRINCIPAL = re.compile(
    r"(.*[._/:-])?(user([_-]?(id|name|email))?|principal([_-]?id)?|on[_-]?behalf[_-]?of|sub|subject[_-]?id)", re.I
)
_KEY_OPENINGS = tuple(opening.encode() for opening in ("[redacted", *KEY_OPENINGS))
_KEYS = {"something that was redacted": MARK, **KEY_FORMATS}
# These are made anew for each request, or by the browser, so they don't tell who is calling.
_NO_IDENTITY = re.compile(r"cookie|signature|dpop|[cx]srf|proxy-|^authorization: (aws4|digest|negotiate)", re.I)
_CALLS = tuple(op.BY_NAME)


def _credentials(watch: LintContext) -> dict[str, str]:
    """Each mark, and where it stands."""
    request = watch.exchange.request
    places = [pair for pair in (*request.headers, ("the URL", request.url)) if "[redacted" in pair[1]]
    return {mark[0]: f"{name}: {value}" for name, value in places for mark in MARK.finditer(value)}


def _identity(watch: LintContext) -> frozenset[str]:
    credentials = _credentials(watch)
    lasting = frozenset(mark for mark, place in credentials.items() if not _NO_IDENTITY.search(place))
    if watch.card and credentials and (sent := watch.header("cookie")):
        declared, cookies = api_key_names(watch.card.body), (each.strip().partition("=") for each in sent.split(";"))
        lasting |= {value for name, _, value in cookies if name in declared}
    return lasting or frozenset([BLANK_MARK] if credentials else [])


@on_request(*_CALLS, op.GET_CARD)
def _sent(watch: LintContext) -> Problems:
    credentials = _credentials(watch)
    if credentials and (origin := Origin.of(watch.exchange.request.url)):
        for mark, place in credentials.items():
            name = place.partition(":")[0]
            if origin.scheme == "http" and not origin.is_local:
                yield CLEAR_TEXT(f"The credential in {shown(name)} went to {origin}", shown(name))
            if mark not in watch.run.credentials:
                watch.run.credentials[mark] = watch.exchange.peer, str(origin)
            peer, where = watch.run.credentials[mark]
            if mark != BLANK_MARK and peer != watch.exchange.peer and where != str(origin):
                yield SHARED(f"The credential in {shown(name)} was also sent to the peer {shown(peer)}", peer)
    elif watch.method in op.SENDS:
        keys = [*object_at(watch.params, "metadata"), *object_at(watch.params, "message", "metadata")]
        if key := next((key for key in keys if _PRINCIPAL.fullmatch(key[-100:])), None):
            yield CLAIMED_PRINCIPAL(f"The metadata has {shown(key)}, and the call has no credentials")


@on_request(*op.SENDS)
def _in_request(watch: LintContext) -> Problems:
    if any(map(watch.exchange.request.body.__contains__, _KEY_OPENINGS)):
        yield from _secrets(
            "The message", [get_in(watch.params, "message"), {"metadata": get_in(watch.params, "metadata")}]
        )


@on_event(*op.SENDS, op.GET_TASK, op.SUBSCRIBE, op.PUSH)
def _in_reply(watch: LintContext, heard: EventContext) -> Problems:
    event = heard.event
    if any(map((heard.frame.data or watch.exchange.request.body).__contains__, _KEY_OPENINGS)):
        is_echo = get_in(event.agent_message, "role") == "ROLE_USER"
        said = [None if is_echo else event.agent_message, get_in(event.subject, "artifact")]
        yield from _secrets("The answer", [*said, *list_at(event.subject, "artifacts")])


def _secrets(what: str, holders: list[Json]) -> Problems:
    """A link may need its signature, and bytes can look like anything. The finding never quotes what it found."""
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
def _served(watch: LintContext, heard: EventContext) -> Problems:
    if not watch.is_served_by(heard) or watch.exchange.replayed:
        return
    card = watch.card
    if card and (lacking := _lacking(watch, card)):
        yield SERVED_WITHOUT_AUTH(f"{watch.method} was served without {lacking}")
    elif watch.method == op.GET_EXTENDED_CARD and card and not _credentials(watch):
        if not any(_may_have(watch, each) for each in object_at(card.normal, "securitySchemes").values()):
            yield OPEN_EXTENDED_CARD("The extended card was served to a call with no credentials")
    elif watch.is_new_task and heard.task:
        heard.task.creator = _identity(watch)
    else:
        listed = (watch.peer.tasks.get(string_at(each, "id") or "") for each in list_at(heard.event.body, "tasks"))
        for task in (watch.task, *listed):
            if task and task.creator and (identity := _identity(watch)) != task.creator:
                whom = "other credentials" if identity else "a call with no credentials"
                yield OTHER_CREDENTIALS(f"{watch.method} served the task {shown(task.id)} to {whom}", whom)


def _lacking(watch: LintContext, card: FetchedCard) -> str | None:
    schemes = object_at(card.normal, "securitySchemes")
    choices = [object_at(each, "schemes") for each in list_at(card.normal, "securityRequirements")]
    if choices and not any(all(_may_have(watch, schemes.get(name)) for name in choice) for choice in choices):
        return f"the credentials that the card requires, {' or '.join(shown([*choice]) for choice in choices[:5])}"
    return None


def _may_have(watch: LintContext, scheme: Json) -> bool:
    """True also of a scheme that can't be seen in a request, such as mutual TLS."""
    scheme = plain_scheme(scheme)
    if name := string_at(scheme, "apiKeySecurityScheme", "name"):
        query = parse_qsl(path_and_query(watch.exchange.request.url)[1])
        return bool(watch.header(name.lower()) or name in dict(query) or f"{name}=" in watch.header("cookie"))
    if not any(f"{kind}SecurityScheme" in object_at(scheme) for kind in ("httpAuth", "oauth2", "openIdConnect")):
        return True
    sent, wanted = watch.header("authorization").lower(), string_at(scheme, "httpAuthSecurityScheme", "scheme")
    return bool(sent) and sent.startswith("basic ") == ((wanted or "").lower() == "basic")


@on_end(*_CALLS, op.GET_CARD)
def _challenge(watch: LintContext) -> Problems:
    if watch.status == 401 and not watch.reply_header("www-authenticate"):
        yield NO_CHALLENGE(f"{watch.method} got HTTP 401 with no WWW-Authenticate")
