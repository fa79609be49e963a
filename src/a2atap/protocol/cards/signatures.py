"""Checks the JWS signatures on an agent card: whether they are well formed, and whether a key verifies them."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from itertools import product
from typing import NamedTuple

from a2atap.model.fingerprints import MARK
from a2atap.protocol.cards.fields import card_version, interfaces, plain_scheme, upgrade_card
from a2atap.protocol.schema.objects import V0_3, V1_0, Member, Members
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.values import Json, Object, get_in, list_at, members, object_at, string_at

_MAX_SIGNATURES = 20
_MAX_UNKNOWN_KEYS = 5
_FIELDS = {key for schema in (V1_0, V0_3) for fields in schema.objects.values() for key in fields}
_RSA_SIZES = range(256, 2049)
_SIZES: dict[str, Sequence[int]] = {
    "ES256": (64,),
    "ES256K": (64,),
    "ES384": (96,),
    "ES512": (132,),
    "EdDSA": (64, 114),
    "Ed25519": (64,),
    "Ed448": (114,),
    **{f"HS{bits}": (bits // 8,) for bits in (256, 384, 512)},
    **{f"{family}{bits}": _RSA_SIZES for family in ("RS", "PS") for bits in (256, 384, 512)},
}


class SignatureStatus(Enum):
    MALFORMED = "malformed"
    UNCHECKED = "unchecked"
    INVALID = "invalid"
    VALID = "valid"


class Key(NamedTuple):
    jwk: Object
    jku: str | None = None
    """The URL that the key came from, if the card itself named it. Such a key proves no identity."""


@dataclass(frozen=True)
class SignatureCheck:
    outcome: SignatureStatus
    reason: str
    kid: str | None = None
    jku: str | None = None
    is_self_asserted: bool = False
    form: str | None = None
    """The name of the canonical form that was signed, such as `the spec's`."""
    unsigned: tuple[str, ...] = ()
    """The card's fields that the signed bytes leave out."""


class _Canonicalization(NamedTuple):
    """One way to canonicalise a card under §8.4.1, on the points where signers differ."""

    keeps_unknown: bool = False
    keeps_empty_struct: bool = False
    """Protobuf tells `params: {}` from no params, but the spec's text can be read as dropping it."""
    adds_required: bool = False
    """A required field is signed even when empty, and ProtoJSON then leaves it out of the card that is served."""


_CANONICALIZATIONS = [
    _Canonicalization(*choices) for choices in product((True, False), repeat=len(_Canonicalization._fields))
]


def verify(card: Json, keys: Sequence[Key] = ()) -> list[SignatureCheck]:
    return [_check_signature(card, signature, keys) for signature in list_at(card, "signatures")[:_MAX_SIGNATURES]]


def standing(checks: Sequence[SignatureCheck]) -> str:
    """Sums up a card's checks as valid, invalid, unverified or none. A key that the card names is not enough."""
    if any(each.outcome in (SignatureStatus.MALFORMED, SignatureStatus.INVALID) for each in checks):
        return "invalid"
    if any(each.outcome is SignatureStatus.VALID and not each.is_self_asserted for each in checks):
        return "valid"
    return "unverified" if checks else "none"


def protected_header(signature: Json) -> Object | None:
    """Returns a signature's protected header, or None if it is not a JSON object in base64url."""
    with suppress(ValueError):
        if isinstance(header := jsontext.parse(_decoded(string_at(signature, "protected")) or b""), dict):
            return header
    return None


def _check_signature(card: Object, signature: Json, keys: Sequence[Key]) -> SignatureCheck:
    header, value = protected_header(signature), _decoded(string_at(signature, "signature"))
    if MARK.search(jsontext.dump(signature)):
        return SignatureCheck(SignatureStatus.UNCHECKED, "part of it was redacted")
    if header is None:
        return SignatureCheck(SignatureStatus.MALFORMED, "`protected` is not a JSON object in base64url")
    alg, kid, jku = (string_at(header, key) for key in ("alg", "kid", "jku"))
    if problem := _format_problem(alg, kid, value):
        return SignatureCheck(SignatureStatus.MALFORMED, problem, kid, jku)
    assert alg and value
    if alg not in _SIZES or "crit" in header:
        return SignatureCheck(SignatureStatus.UNCHECKED, f"a2atap can't check the header {shown(header)}", kid, jku)
    if MARK.search(jsontext.dump(card)):
        return SignatureCheck(SignatureStatus.UNCHECKED, "part of the card was redacted", kid, jku)
    trusted = [key for key in keys if key.jku is None]
    pool = trusted or [key for key in keys if key.jku == jku]
    if not (candidates := [key for key in pool if key.jwk.get("kid") in (kid, None)]):
        reason = f"no key has the kid {shown(kid)}" if pool else "no key was given"
        return SignatureCheck(SignatureStatus.UNCHECKED, reason, kid, jku)
    for form, signed in _canonical_forms(card):
        signing_input = signature["protected"].encode() + b"." + base64.urlsafe_b64encode(signed).rstrip(b"=")
        if any(_key_verifies(key.jwk, alg, signing_input, value) for key in candidates):
            if added := _added_endpoint(card, covered := json.loads(signed)):
                return SignatureCheck(
                    SignatureStatus.INVALID, f"the endpoint {shown(added)} was added after signing", kid, jku
                )
            return SignatureCheck(
                SignatureStatus.VALID, alg, kid, jku, not trusted, form, _unsigned_fields(card, covered)
            )
    if not any("kid" in key.jwk for key in candidates) and len(list_at(card, "signatures")) > 1:
        return SignatureCheck(
            SignatureStatus.UNCHECKED, "it is not by the key that was given, which has no kid", kid, jku
        )
    return SignatureCheck(
        SignatureStatus.INVALID, f"the key {shown(kid)} did not sign this card with {alg}", kid, jku, not trusted
    )


def _decoded(encoded: str | None) -> bytes | None:
    return from_base64(encoded) if encoded else None


def _format_problem(alg: str | None, kid: str | None, value: bytes | None) -> str | None:
    if alg is None or alg.lower() == "none":
        return f"its alg is {shown(alg)}, so it signs nothing"
    if not value:
        return "`signature` is empty, or is not base64url"
    if len(value) not in (sizes := _SIZES.get(alg, (len(value),))):
        wanted = f"at least {sizes[0]}" if sizes is _RSA_SIZES else " or ".join(map(str, sizes))
        problem = f"it has {len(value)} bytes, and {alg} makes {wanted}"
        if alg.startswith("ES") and value[0] == 0x30:
            problem += " (JWS takes r and s bare, not in DER)"
        return problem
    return None if kid else "its protected header has no kid"


def _key_verifies(jwk: Object, alg: str, signing_input: bytes, signature: bytes) -> bool:
    """Whether a key verifies a signature. Its type limits the algorithm, so a public key is never an HMAC secret."""
    import jwt

    if jwk.get("alg", alg) != alg or jwk.get("use", "sig") != "sig":
        return False
    try:
        key = jwt.PyJWK(jwk, "EdDSA" if alg.startswith("Ed") else alg)
        public = key.key.public_key() if hasattr(key.key, "public_key") else key.key
        return key.Algorithm.verify(signing_input, public, signature)
    except (jwt.PyJWTError, ValueError, TypeError, KeyError):
        return False


def _canonical_forms(card: Object) -> Iterator[tuple[str, bytes]]:
    """Yields the name and the bytes of each canonical form of the card that a signer may have used."""
    import rfc8785

    bare = {key: value for key, value in card.items() if key != "signatures"}
    known = _without_defaults("AgentCard", upgrade_card(bare), _Canonicalization())
    by_the_spec = (_without_defaults("AgentCard", bare, options) for options in _CANONICALIZATIONS)
    documents = [
        *(("the spec's", document) for document in by_the_spec),
        ("the 1.x SDKs'", _without_empties(known)),
        ("the JavaScript SDK's", _without_empties(known | {"securitySchemes": None})),
        ("the card's own", bare),
    ]
    tried: set[bytes] = set()  # for most cards, most of these come out the same
    for form, document in documents:
        with suppress(rfc8785.CanonicalizationError, UnicodeError):
            if (signed := rfc8785.dumps(_with_doubles(document))) not in tried:
                tried.add(signed)
                yield form, signed
    if card_version(card) == "0.3":
        defaults = {"preferredTransport": "JSONRPC", "protocolVersion": "0.3.0"}
        lean = _without_empties({key: value for key, value in bare.items() if value != defaults.get(key)})
        for scheme in object_at(lean, "securitySchemes").values():
            if isinstance(scheme, dict):
                scheme.pop("type", None)
        yield "the Python 0.3 SDK's", json.dumps(lean, separators=(",", ":"), sort_keys=True).encode()


def _with_doubles(document: Json) -> Json:
    """Turns every number into a double, as RFC 8785 does. The library would refuse a large integer."""
    return json.loads(json.dumps(document), parse_int=float)


def _without_defaults(kind: str, value: Json, options: _Canonicalization) -> Json:
    def inner(its_kind: str, member: Json) -> Json:
        return _without_defaults(its_kind, member, options)

    if kind[0] == "[" and isinstance(value, list):
        return [inner(kind[1:-1], member) for member in value]
    if kind[0] == "{" and isinstance(value, dict):
        return {key: inner(kind[1:-1], member) for key, member in value.items()}
    if kind not in V1_0.objects or not isinstance(value, dict):
        return value
    if kind == "SecurityScheme" and len(value) == 1:
        value = plain_scheme(value)
    fields = V1_0.objects[kind]
    kept = _required_defaults(fields) if options.adds_required else {}
    for key, member in value.items():
        if key not in fields:
            if options.keeps_unknown:
                kept[key] = member
        elif member or (member is not None and _has_presence(fields[key], options)):
            kept[key] = inner(fields[key].type, member)
    return kept


def _has_presence(field: Member, options: _Canonicalization) -> bool:
    """Whether the field is signed even when it is empty."""
    if field.type == "object":
        return options.keeps_empty_struct
    return bool(field.presence) or field.type in V1_0.objects


def _required_defaults(fields: Members) -> Object:
    def default(kind: str) -> Json:
        if kind == "string":
            return ""
        return [] if kind.startswith("[") else {}

    return {key: default(field.type) for key, field in fields.items() if field.presence in ("!", "*")}


def _without_empties(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: kept for key, member in value.items() if (kept := _without_empties(member)) is not None} or None
    if isinstance(value, list):
        return [kept for member in value if (kept := _without_empties(member)) is not None] or None
    return None if value == "" else value


def _added_endpoint(card: Object, signed: Json) -> str | None:
    """Returns an endpoint of the card that the signed document lacks, or None.

    The SDKs sign no field of 0.3, but the ones that they add to a card only repeat a signed endpoint.
    """
    covered = {each.url for each in interfaces(signed)}
    return next((each.url for each in interfaces(card) if each.url not in covered), None)


def _unsigned_fields(card: Object, signed: Json) -> tuple[str, ...]:
    """Returns the security fields and unknown fields that the signature doesn't cover. Anyone could change them."""

    def scheme_strings(holder: Json) -> set[str]:
        found = members(get_in(holder, "securitySchemes"))
        return {value for _, key, value in found if isinstance(value, str) and key not in ("type", "$case")} - {""}

    def scopes(requirement: Json) -> Object:
        return {name: list_at(its, "list") for name, its in object_at(requirement, "schemes").items()}

    def requirements(holder: Json) -> list[list[Object]]:
        normal = upgrade_card(holder)
        listed = (list_at(each, "securityRequirements") for each in (normal, *list_at(normal, "skills")))
        return [[*map(scopes, each)] for each in listed]

    without_1_0 = {key: value for key, value in card.items() if key != "securityRequirements"}
    layouts = (card, without_1_0) if "security" in card else (card,)
    gaps = {
        "securitySchemes": not scheme_strings(card) <= scheme_strings(signed),
        "securityRequirements": any(requirements(each) != requirements(signed) for each in layouts),
    }
    unknown = sorted(_unknown_keys(card) - _unknown_keys(signed))[:_MAX_UNKNOWN_KEYS]
    return (*(name for name, is_left_out in gaps.items() if is_left_out), *map(shown, unknown))


def _unknown_keys(value: Json) -> set[str]:
    """The keys that neither version has, and that hold something."""
    if isinstance(value, list):
        return {key for member in value for key in _unknown_keys(member)}
    held = {key: member for key, member in object_at(value).items() if _without_empties(member) is not None}
    inner = [member for key, member in held.items() if not key.startswith(("security", "signatures"))]
    return (held.keys() - _FIELDS).union(*map(_unknown_keys, inner))
