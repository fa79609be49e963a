"""Compares what two agent cards offer. What a recorded client could rely on must still be there."""

from collections.abc import Collection, Iterator

from pydantic.alias_generators import to_camel

from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.fingerprints import MARK
from a2atap.protocol.cards.fields import major_minor, plain_scheme
from a2atap.util import jsontext
from a2atap.util.differences import child_path, differences
from a2atap.util.text import one_line
from a2atap.util.values import Json, Object, list_at, object_at, string_at
from a2atap.verify.shapes import ABSENT, Change

_DEFAULT_MODES = {"inputModes": "defaultInputModes", "outputModes": "defaultOutputModes"}
_NO_CREDENTIALS = "no credentials"


def card_changes(recorded: FetchedCard, live: FetchedCard) -> Iterator[Change]:
    old, new = _camel_cased(recorded.normal), _camel_cased(live.normal)
    if old.get("name") != new.get("name"):
        yield Change("$.name", _shown(old.get("name")), _shown(new.get("name")), is_failure=False)
    yield from _gone("$.supportedInterfaces", _interfaces(recorded), _interfaces(live))
    yield from _gone("$.capabilities", _capabilities(old), _capabilities(new))
    yield from _extension_changes(recorded, live)
    for key in _DEFAULT_MODES.values():
        yield from _gone(f"$.{key}", _strings(old, key), _strings(new, key))
    yield from _gone("$.securityRequirements", _requirements(old), _requirements(new))
    for name, scheme in object_at(old, "securitySchemes").items():
        now = plain_scheme(object_at(new, "securitySchemes").get(name))
        yield from _changed_values(child_path("$.securitySchemes", name), plain_scheme(scheme), now)
    yield from _skill_changes(old, new)


def _skill_changes(old: Object, new: Object) -> Iterator[Change]:
    before, after = (
        {string_at(each, "id") or "": _camel_cased(each) for each in list_at(card, "skills")} for card in (old, new)
    )
    yield from _gone("$.skills", before, after)
    for name in filter(after.__contains__, before):
        path, skill, now = f"$.skills[?(@.id == {_shown(name)})]", before[name], after[name]
        yield from _gone(f"{path}.tags", _strings(skill, "tags"), _strings(now, "tags"))
        yield from _gone(f"{path}.securityRequirements", _requirements(skill), _requirements(now))
        for key, default in _DEFAULT_MODES.items():
            if _strings(skill, key) or _strings(now, key):
                modes = _strings(skill, key) or _strings(old, default), _strings(now, key) or _strings(new, default)
                yield from _gone(f"{path}.{key}", *modes)


def _extension_changes(recorded: FetchedCard, live: FetchedCard) -> Iterator[Change]:
    yield from _gone("$.capabilities.extensions", recorded.extensions, live.extensions)
    for uri, now in live.extensions.items():
        path, before = f"$.capabilities.extensions[?(@.uri == {_shown(uri)})]", recorded.extensions.get(uri, {})
        if now.get("required") is True and before.get("required") is not True:
            yield Change(path, "optional" if before else ABSENT, "required")
        if params := object_at(before, "params"):
            yield from _changed_values(f"{path}.params", params, object_at(now, "params"))


def _gone(path: str, recorded: Collection[str], live: Collection[str]) -> Iterator[Change]:
    if gone := [each for each in recorded if each not in live and not MARK.search(each)]:
        yield Change(path, one_line(", ".join(gone), 200), f"only {one_line(', '.join(live), 200)}" if live else ABSENT)


def _changed_values(path: str, recorded: Json, live: Json) -> Iterator[Change]:
    """Yields each value that went or changed, but for descriptions and for what was redacted."""
    for difference in differences(recorded, live, path):
        sides = difference.as_json()
        is_wording = difference.path.endswith(".description") or (".scopes" in difference.path and "new" in sides)
        is_redacted = "new" in sides and isinstance(difference.old, str) and MARK.search(difference.old)
        if "old" in sides and not (is_wording or is_redacted):
            yield Change(difference.path, _shown(sides["old"]), _shown(sides.get("new")))


def _interfaces(card: FetchedCard) -> list[str]:
    return [*dict.fromkeys(f"{each.binding.upper()} {major_minor(each.version or '0.3')}" for each in card.offered)]


def _capabilities(card: Object) -> list[str]:
    return [name for name, value in _camel_cased(card.get("capabilities")).items() if value is True]


def _requirements(holder: Json) -> list[str]:
    """Returns each set of credentials that a client may choose to send."""
    choices = (
        " and ".join(
            " ".join([name, *sorted(_strings(scopes, "list"))])
            for name, scopes in sorted(object_at(requirement, "schemes").items())
        )
        for requirement in list_at(holder, "securityRequirements")
    )
    return [choice or _NO_CREDENTIALS for choice in choices] or [_NO_CREDENTIALS]


def _camel_cased(holder: Json) -> Object:
    """Some servers write the proto's own field names."""
    return {to_camel(key): value for key, value in object_at(holder).items()}


def _strings(holder: Json, key: str) -> list[str]:
    return [each for each in list_at(holder, key) if isinstance(each, str)]


def _shown(value: Json) -> str:
    return ABSENT if value is None else one_line(jsontext.dump(value), 100)
