"""Whether a card shows whose it is."""

from a2atap.lint.registry import ERROR, NOTE, PEER, WARNING, LintRule, Problems, on_card, on_event
from a2atap.lint.state import EventContext, FetchedCard, LintContext
from a2atap.model.fingerprints import MARK
from a2atap.protocol import operations as op
from a2atap.protocol.cards.signatures import SignatureStatus, standing
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.differences import differences
from a2atap.util.text import one_line

NO_PROVIDER = LintRule(
    "security/no-provider",
    NOTE,
    PEER,
    ("4.4.2", "5.5.1"),
    "A card does not say who runs the agent.",
    "Add a provider, with an organization and a URL.",
)
UNSIGNED = LintRule(
    "security/unsigned",
    NOTE,
    PEER,
    ("8.4", "5.5.6"),
    "A card has no signature.",
    "Sign it, if clients get it by any other way than TLS from your own host.",
)
MALFORMED = LintRule(
    "security/signature-malformed",
    ERROR,
    PEER,
    ("8.4.2", "5.5.6"),
    "A card's signature could not be valid under any key.",
    "Sign the canonical card as a detached JWS, with alg and kid in the protected header.",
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
)
SELF_ASSERTED = LintRule(
    "security/own-key",
    NOTE,
    PEER,
    ("8.4.3", "5.5.6"),
    "A signature verifies with a key from the card's own jku. A forger can bring a key too, so it proves no identity.",
    "Get the provider's keys by a way that you trust, and give them with --jwks.",
)
UNSIGNED_FIELDS = LintRule(
    "security/unsigned-fields",
    WARNING,
    PEER,
    ("8.4.1", "5.5.6"),
    "A signature verifies, but leaves out an unknown field, or some of what says which credentials to send.",
    "Do not rely on those fields. The SDKs sign no unknown or 0.3 field, and no requirement without scopes.",
)
CARD_CHANGED = LintRule(
    "security/card-changed",
    WARNING,
    PEER,
    ("8.6", "5.4"),
    "The same request for a card got another card later in the run.",
    "If no one deployed, check for replicas that disagree, or for someone in between.",
)


@on_card()
def _whose(card: FetchedCard) -> Problems:
    if not card.body.get("provider"):
        yield NO_PROVIDER("The card has no provider")
    if not card.verdicts:
        yield UNSIGNED("The card has no signature")
    for number, verdict in enumerate(card.verdicts, start=1):
        which, topic = f"Signature {number}" if len(card.verdicts) > 1 else "The signature", str(number)
        if verdict.outcome is SignatureStatus.MALFORMED:
            yield MALFORMED(f"{which} is malformed: {verdict.reason}", topic)
        elif verdict.outcome is SignatureStatus.INVALID:
            yield INVALID(f"{which} does not verify: {verdict.reason}", topic)
        elif verdict.outcome is SignatureStatus.UNCHECKED:
            yield UNCHECKED(f"{which} was not checked: {verdict.reason}", topic)
        elif verdict.is_self_asserted:
            yield SELF_ASSERTED(f"{which} fits a key from {shown(verdict.jku, 120)}, which proves no identity", topic)
        if verdict.unsigned:
            yield UNSIGNED_FIELDS(f"{which} leaves out {', '.join(verdict.unsigned)}", topic)
    if any(key.jku is None for key in card.keys) and standing(card.verdicts) in ("none", "unverified"):
        is_our_doing = card.verdicts and MARK.search(jsontext.dump(card.body))
        why = ". Part of it was redacted in the recording, so check it with `a2atap card URL`" * bool(is_our_doing)
        yield INVALID(f"The card has no signature that a key in --jwks bears out{why}")


@on_event(op.GET_CARD)
def _constant(watch: LintContext, heard: EventContext) -> Problems:
    if not (watch.is_served_by(heard) and isinstance(heard.result, dict)) or len(watch.peer.variants) > 100:
        return
    # Signing twice gives two signatures, so only whether there is one counts.
    card = heard.result | {"signatures": bool(heard.result.get("signatures"))}
    asked = watch.exchange.request.url, watch.header("a2a-version")
    before, watch.peer.variants[asked] = watch.peer.variants.get(asked, card), card
    if change := next(differences(before, card), None):
        sides = change.as_json()
        yield CARD_CHANGED(
            f"{one_line(change.path)} was {shown(sides.get('old'))}, and is now {shown(sides.get('new'))}"
        )
