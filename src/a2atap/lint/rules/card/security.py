"""Rules for a card's security schemes, for secrets in a card, and for how safely it and its keys are served."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import NOTE, PEER, WARNING, LintRule, Problems, on_card, on_event
from a2atap.model.fingerprints import MARK
from a2atap.model.secret_values import KEY_FORMATS
from a2atap.model.traffic import header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import plain_scheme
from a2atap.protocol.schema.validation import shown
from a2atap.util.urls import Origin
from a2atap.util.values import fields, object_at, string_at

BAD_OAUTH_URL = LintRule(
    "card/bad-oauth-url",
    WARNING,
    PEER,
    ("4.5.7", "5.5.3"),
    "A URL of an OAuth flow is not an absolute http or https URL.",
    "Write it in full, with its scheme and host.",
)
UNKNOWN_AUTH_SCHEME = LintRule(
    "card/unknown-auth-scheme",
    WARNING,
    PEER,
    ("4.5.3", "5.5.3"),
    "An HTTP security scheme is not a registered one, so clients won't know what to send.",
    "Use a scheme from IANA's registry, such as Bearer. For a key in a header of your own, declare an API key scheme.",
)
SECRET_IN_CARD = LintRule(
    "security/secret-in-card",
    WARNING,
    PEER,
    ("14.3", "5.4"),
    "A card has something that looks like a key, or its description or a skill has something that was redacted.",
    "Take it out, and revoke it. Clients copy cards into caches, registries and prompts.",
)
PLAIN_KEY_URL = LintRule(
    "security/plain-key-url",
    WARNING,
    PEER,
    ("8.4.3", ""),
    "A signature's jku has no TLS, so anyone on the path can replace the keys.",
    "Serve the keys over https.",
)
NO_HSTS = LintRule(
    "security/no-hsts",
    NOTE,
    PEER,
    ("13.4", ""),
    "A card is served over https without Strict-Transport-Security.",
    "Send that header, from the agent or from the proxy that ends TLS.",
    is_routine=True,
)
PUBLIC_EXTENDED_CARD = LintRule(
    "security/public-extended-card",
    WARNING,
    PEER,
    ("13.3", ""),
    "The extended card is marked as public, so a shared cache may give it to other callers.",
    "Send `Cache-Control: private`.",
)

# From IANA's HTTP Authentication Scheme Registry.
_AUTH_SCHEMES = (
    "basic bearer concealed digest dpop gnap hoba mutual negotiate oauth privatetoken scram-sha-1 scram-sha-256 vapid"
)
_FLOW_URLS = ("authorizationUrl", "deviceAuthorizationUrl", "tokenUrl", "refreshUrl")


@on_card()
def _schemes(card: FetchedCard) -> Problems:
    for name, declared in object_at(card.normal, "securitySchemes").items():
        scheme = plain_scheme(declared)
        given = string_at(scheme, "httpAuthSecurityScheme", "scheme")
        if given and given.lower() not in _AUTH_SCHEMES.split() and not MARK.search(given):
            yield UNKNOWN_AUTH_SCHEME(f"{shown(name)} has the HTTP scheme {shown(given)}", name).at(
                "securitySchemes", name
            )
        for flow in object_at(scheme, "oauth2SecurityScheme", "flows").values():
            for key in _FLOW_URLS:
                if (url := string_at(flow, key)) and not (Origin.of(url) or MARK.search(url)):
                    yield BAD_OAUTH_URL(f"{shown(name)} has the {key} {shown(url, 120)}", f"{name}.{key}").at(
                        "securitySchemes", name
                    )


@on_card()
def _secrets(card: FetchedCard) -> Problems:
    texts = [(path, text) for path, text in fields(card.body) if isinstance(text, str) and path[0] != "signatures"]
    for kind, pattern in KEY_FORMATS.items():
        if found := next((path for path, text in texts if pattern.search(text)), None):
            yield SECRET_IN_CARD(f"The card has {kind} in it", kind).at(*found)
    # Elsewhere in a card, redaction also hides harmless values for their field's name, such as `token`.
    if found := next(
        (path for path, text in texts if path[0] in ("description", "skills") and MARK.search(text)), None
    ):
        yield SECRET_IN_CARD("The card's description or skills have something that was redacted").at(*found)


@on_card()
def _transport(card: FetchedCard) -> Problems:
    if card.version != "1.0":
        return
    for jku, index in {each.jku: index for index, each in enumerate(card.verdicts)}.items():
        if (origin := Origin.of(jku or "")) and origin.scheme == "http" and not origin.is_local:
            yield PLAIN_KEY_URL(f"A signature has the jku {shown(jku, 120)}").at("signatures", index, "protected")
    origin = Origin.of(card.url or "")
    is_public_tls = origin and origin.scheme == "https" and not origin.is_local
    if is_public_tls and card.headers is not None and not header(card.headers, "strict-transport-security"):
        yield NO_HSTS(f"The card came from {origin} without Strict-Transport-Security")


@on_event(op.GET_EXTENDED_CARD)
def _extended_card_caching(ctx: LintContext, received: EventContext) -> Problems:
    caching = ctx.reply_header("cache-control")
    if ctx.is_served_by(received) and "public" in map(str.strip, caching.lower().split(",")):
        yield PUBLIC_EXTENDED_CARD(f"The extended card came with Cache-Control: {shown(caching)}")
