"""An agent card as a person reads it. Every address in it is text, so that no front end loads one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from a2atap.lint.fetched_card import FetchedCard
from a2atap.protocol.cards.signatures import SignatureCheck, SignatureStatus, standing
from a2atap.util import jsontext
from a2atap.util.text import one_line
from a2atap.util.values import Json, list_at, object_at, string_at
from a2atap.viewmodel.labels import Label, Tone

_SIGNATURE_TONES = {"valid": Tone.GOOD, "invalid": Tone.BAD, "unverified": Tone.WARNING, "none": Tone.FAINT}


@dataclass(frozen=True)
class SkillView:
    id: str
    name: str
    description: str
    tags: list[str]
    examples: list[str]


@dataclass(frozen=True)
class CardView:
    name: str
    version: str
    description: str
    facts: dict[str, list[str]]
    """The lines under each heading, such as "interfaces". A heading with no lines is left out."""
    links: dict[str, str]
    """The addresses of the documentation and the icon."""
    skills: list[SkillView]
    signature: Label
    signatures: list[str]
    """The verdict on each signature, with its reason."""
    json: str


def describe_card(card: FetchedCard, verdicts: Sequence[SignatureCheck] | None = None, width: int = 2000) -> CardView:
    """Each text is cut to `width`. For a masked card, pass the `verdicts` on the original, which is what was signed."""
    verdicts, normal = card.verdicts if verdicts is None else verdicts, card.normal

    def text(holder: Json, key: str) -> str:
        return one_line(string_at(holder, key) or "", width)

    def texts(holder: Json, key: str) -> list[str]:
        return [one_line(each, width) for each in list_at(holder, key) if isinstance(each, str)]

    facts: dict[str, list[str]] = {}
    for heading, line in _facts(card, width):
        facts.setdefault(heading, []).append(line)
    return CardView(
        name=text(normal, "name") or "(no name)",
        version=text(normal, "version"),
        description=text(normal, "description"),
        facts=facts,
        links={name: url for name in ("documentation", "icon") if (url := text(normal, f"{name}Url"))},
        skills=[
            SkillView(
                text(each, "id"),
                text(each, "name"),
                text(each, "description"),
                texts(each, "tags"),
                texts(each, "examples"),
            )
            for each in list_at(normal, "skills")
        ],
        signature=Label(standing(verdicts), _SIGNATURE_TONES[standing(verdicts)]),
        signatures=[f"{one_line(each.kid or '?')}: {_explain(each)}" for each in verdicts],
        json=jsontext.dump(card.body),
    )


def _facts(card: FetchedCard, width: int) -> Iterator[tuple[str, str]]:
    normal = card.normal
    provider = (one_line(string_at(normal, "provider", key) or "", width) for key in ("organization", "url"))
    if line := "  ".join(provider).strip():
        yield "provider", line
    for each in {(each.binding, each.version, each.url, each.tenant): each for each in card.offered}.values():
        tenant = f"  tenant {each.tenant}" if each.tenant else ""
        yield "interfaces", one_line(f"{each.binding} {each.version or '0.3'} at {each.url}{tenant}", width)
    declared = [one_line(name) for name, value in object_at(normal, "capabilities").items() if value is True]
    yield "capabilities", ", ".join(declared) or "none"
    for uri, entry in card.extensions.items():
        yield "extensions", one_line(uri, width) + (" (required)" if entry.get("required") is True else "")
    for name, scheme in object_at(normal, "securitySchemes").items():
        yield "security", one_line(f"{name}: {', '.join(object_at(scheme)).replace('SecurityScheme', '')}")
    modes = (
        ", ".join(one_line(str(mode)) for mode in list_at(normal, f"default{way}Modes")) for way in ("Input", "Output")
    )
    yield "modes", " → ".join(each or "?" for each in modes)


def _explain(verdict: SignatureCheck) -> str:
    if verdict.outcome is not SignatureStatus.VALID:
        return f"{verdict.outcome.value}, since {verdict.reason}"
    signer = (
        "a key from the card's own jku, which proves no identity" if verdict.is_self_asserted else "a key in --jwks"
    )
    return f"{verdict.reason} over {verdict.form} canonical form, by {signer}"
