"""Rules for an agent's identity: the card's provider, its signatures, and changes to it during a run."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import ERROR, NOTE, PEER, WARNING, LintRule, Problems, on_card, on_event
from a2atap.model.fingerprints import MARK
from a2atap.protocol import operations as op
from a2atap.protocol.cards.signatures import SignatureStatus, protected_header, standing
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.differences import differences
from a2atap.util.text import one_line
from a2atap.util.values import list_at, string_at

NO_PROVIDER = LintRule(
    "security/no-provider",
    NOTE,
    PEER,
    ("4.4.2", "5.5.1"),
    "A card does not say who runs the agent.",
    "Add a provider, with an organization and a URL.",
    is_routine=True,
)
UNSIGNED = LintRule(
    "security/unsigned",
    NOTE,
    PEER,
    ("8.4", "5.5.6"),
    "A card has no signature.",
    "Sign it, unless clients only ever fetch it over TLS from your own host.",
    is_routine=True,
)
MALFORMED = LintRule(
    "security/signature-malformed",
    ERROR,
    PEER,
    ("8.4.2", "5.5.6"),
    "A card's signature could not be valid under any key.",
    "Sign the canonical card as a detached JWS, with alg and kid in the protected header.",
)
NO_TYPE = LintRule(
    "security/signature-no-typ",
    ERROR,
    PEER,
    ("8.4.2", ""),
    "A signature's protected header has no typ.",
    'Sign the card with "typ": "JOSE" in the protected header, beside alg and kid.',
)
OTHER_TYPE = LintRule(
    "security/signature-typ",
    NOTE,
    PEER,
    ("8.4.2", ""),
    "A signature's typ is not JOSE. The official Python SDK writes JWT unless it is given another.",
    'Sign the card with "typ": "JOSE" in the protected header.',
    is_routine=True,
)
INVALID = LintRule(
    "security/signature-invalid",
    ERROR,
    PEER,
    ("8.4.3", "5.5.6"),
    "A card's signature does not verify with the key that it names, or none of its signatures is by a key in --jwks.",
    "Do not trust the card. If it is yours, sign it last: any later change, even of a URL, breaks the signature.",
)
UNCHECKED = LintRule(
    "security/signature-unchecked",
    NOTE,
    PEER,
    ("8.4.3", "5.5.6"),
    "A card's signature is well formed, and was not checked.",
    "Give the provider's keys with --jwks.",
    is_routine=True,
)
SELF_ASSERTED = LintRule(
    "security/own-key",
    NOTE,
    PEER,
    ("8.4.3", "5.5.6"),
    "A signature verifies with a key from the card's own jku. A forger can bring a key too, so it proves no identity.",
    "Get the provider's keys from a source that you trust, and give them with --jwks.",
)
UNSIGNED_FIELDS = LintRule(
    "security/unsigned-fields",
    WARNING,
    PEER,
    ("8.4.1", "5.5.6"),
    "A signature verifies, but does not cover an unknown field, or part of the security schemes or requirements.",
    "Do not rely on those fields. The SDKs sign no unknown or 0.3 field, and no requirement without scopes.",
)
CARD_CHANGED = LintRule(
    "security/card-changed",
    WARNING,
    PEER,
    ("", ""),
    "The same request for a card returned a different card later in the run.",
    "If there was no deployment, check for replicas that disagree, or for a man in the middle.",
)


@on_card()
def _provider_and_signatures(card: FetchedCard) -> Problems:
    if not card.body.get("provider"):
        yield NO_PROVIDER("The card has no provider")
    if not card.verdicts:
        yield UNSIGNED("The card has no signature")
    for number, signature in enumerate(card.verdicts, start=1):
        which = f"Signature {number}" if len(card.verdicts) > 1 else "The signature"
        topic, path = str(number), ("signatures", number - 1)
        if signature.outcome is SignatureStatus.MALFORMED:
            yield MALFORMED(f"{which} is malformed: {signature.reason}", topic).at(*path)
        elif signature.outcome is SignatureStatus.INVALID:
            yield INVALID(f"{which} does not verify: {signature.reason}", topic).at(*path)
        elif signature.outcome is SignatureStatus.UNCHECKED:
            yield UNCHECKED(f"{which} was not checked: {signature.reason}", topic).at(*path)
        elif signature.is_self_asserted:
            yield SELF_ASSERTED(
                f"{which} verifies with a key from {shown(signature.jku, 120)}, which proves no identity", topic
            ).at(*path)
        if signature.unsigned:
            yield UNSIGNED_FIELDS(f"{which} leaves out {', '.join(signature.unsigned)}", topic).at(*path)
    if any(key.jku is None for key in card.keys) and standing(card.verdicts) in ("none", "unverified"):
        message = "The card has no signature that verifies with a key in --jwks"
        if card.verdicts and MARK.search(jsontext.dump(card.body)):
            message += ". Part of it was redacted in the recording, so check it with `a2atap card URL`"
        yield INVALID(message).at("signatures")


@on_card()
def _signature_types(card: FetchedCard) -> Problems:
    if card.version != "1.0":
        return  # 0.3 does not say what the header holds
    for index, (signature, verdict) in enumerate(zip(list_at(card.body, "signatures"), card.verdicts, strict=False)):
        if verdict.outcome is SignatureStatus.MALFORMED or (header := protected_header(signature)) is None:
            continue
        path = ("signatures", index, "protected")
        if not (typ := string_at(header, "typ")):
            yield NO_TYPE(f"A signature's protected header has no typ. It is {shown(header, 120)}").at(*path)
        elif typ.lower().removeprefix("application/") != "jose":
            yield OTHER_TYPE(f'A signature\'s protected header has the typ {shown(typ)}, and should have "JOSE"').at(
                *path
            )


@on_event(op.GET_CARD)
def _card_changed(ctx: LintContext, received: EventContext) -> Problems:
    if not (ctx.is_served_by(received) and isinstance(received.result, dict)) or len(ctx.peer.public_cards) > 100:
        return
    # Signing the same card twice can give different signatures, so compare only whether it is signed.
    card = received.result | {"signatures": bool(received.result.get("signatures"))}
    asked = ctx.exchange.request.url, ctx.header("a2a-version")
    before = ctx.peer.public_cards.get(asked, card)
    ctx.peer.public_cards[asked] = card
    if change := next(differences(before, card), None):
        sides = change.as_json()
        yield CARD_CHANGED(
            f"{one_line(change.path)} was {shown(sides.get('old'))}, and is now {shown(sides.get('new'))}"
        )
