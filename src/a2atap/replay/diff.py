"""How the behaviour in two cassettes differs. Ids, timing, chunking and the number of polls are no behaviour."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from a2atap.model.cassettes import Cassette
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import upgrade_card
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from a2atap.replay.matching.addresses import Addresses
from a2atap.replay.matching.legacy_redaction import could_have_hidden
from a2atap.replay.matching.normalize import RequestNormalizer, canonical, normalize
from a2atap.replay.matching.redacted import differs_only_in_credentials, hidden_values, redacted_paths
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall, RecordedTask
from a2atap.util.differences import Difference, differences
from a2atap.util.urls import target_of
from a2atap.util.values import Json, Object, get_in, list_at, string_at, text_of

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SAME_PROMPT_ENOUGH = 0.5
_PAIRS_WEIGHED = 10_000


@dataclass(frozen=True)
class CassetteChange:
    change: str
    """added, gone or changed; or same, for one that is unverified."""
    kind: str
    """delegation, card or extended card."""
    peer: str
    text: str
    differences: tuple[Difference, ...] = ()
    redacted: tuple[str, ...] = ()
    """The paths at which a side is redacted, so that a difference there may not show, or may be none."""


@dataclass(frozen=True)
class CassetteDiff:
    drifts: list[CassetteChange]
    unverified: list[CassetteChange]
    """The pairs that are the same as far as redaction lets anybody tell."""


class _Redaction(NamedTuple):
    version: int
    hid_anything: bool
    """A cassette that hid nothing counts as version 1, whichever rules it was written under."""


@dataclass(frozen=True, eq=False)
class _Behaviour:
    text: str
    facts: Object
    redaction: _Redaction
    redacted: tuple[str, ...] = ()


def compare(old: Cassette, new: Cassette, ignore: Iterable[str] = ()) -> CassetteDiff:
    essence = RequestNormalizer(ignore)
    if old.setup.redaction_version != new.setup.redaction_version:
        old, new = (_redacted_anew(each) if each.setup.redaction_version == 1 else each for each in (old, new))
    before, after = (_behaviours(cassette, essence) for cassette in (old, new))
    found = [each for group in before | after for each in _compare(*group, before.get(group, []), after.get(group, []))]
    return CassetteDiff(
        [each for each in found if each.change != "same"], [each for each in found if each.change == "same"]
    )


def _redacted_anew(cassette: Cassette) -> Cassette:
    """By today's rules, which hide some values that version 1 showed."""
    redactor = Redactor(RedactionRules(), None)
    for exchange in cassette.exchanges:  # a call may quote a secret that only a later one reveals
        redactor.exchange(exchange)
    return replace(cassette, exchanges=[redactor.exchange(exchange) for exchange in cassette.exchanges])


def _behaviours(cassette: Cassette, essence: RequestNormalizer) -> dict[tuple[str, str], list[_Behaviour]]:
    script, redaction = CassetteIndex(cassette), _Redaction(cassette.setup.redaction_version, cassette.has_redactions)
    groups, addresses = defaultdict(list), Addresses(script)
    for story in script.stories:
        if story.opening:
            text = story.opening.a2a_request.text or ""
            facts = _delegation(story, essence, addresses)
            redacted = dict.fromkeys([*redacted_paths(facts), *redacted_paths(_metadata_sent(story, essence))])
            groups["delegation", story.peer].append(_Behaviour(text, facts, redaction, tuple(redacted)))
    for take, card in script.cards():
        seen = groups["card" if take.a2a_request.method == op.GET_CARD else "extended card", take.exchange.peer]
        facts = _card(essence.without_ignored(upgrade_card(card)))
        if facts not in (each.facts for each in seen):
            seen.append(_Behaviour(string_at(card, "name") or "", facts, redaction))
    return groups


def _card(card: Json) -> Object:
    """A peer's host and port differ between machines, and a signature at each signing."""
    listed = [each for each in list_at(card, "supportedInterfaces") if isinstance(each, dict)]
    places = [each | {"url": target_of(string_at(each, "url") or "")} for each in listed]
    facts = {**(card or {}), "supportedInterfaces": places, "signatures": bool(get_in(card, "signatures"))}
    # In these an empty object says something: which scheme it is.
    security = {key: facts[key] for key in ("securitySchemes", "securityRequirements") if facts.get(key)}
    return dict(normalize(facts)) | security


def _delegation(story: RecordedTask, essence: RequestNormalizer, addresses: Addresses) -> Object:
    turns = [
        _asked(act.trigger, essence, addresses) | _outcome(story, number, act.trigger)
        for number, act in enumerate(story.acts)
        if act.trigger
    ]
    answer = story.answer()
    artifacts = [
        {"name": each.get("name"), "parts": _parts(each), "metadata": each.get("metadata")} for each in answer.artifacts
    ]
    facts = {"turns": turns, "artifacts": artifacts, "metadata": answer.task.get("metadata")}
    ids = {id_: name for id_, name in ((story.task_id, "<id>"), (story.context_id, "<id>")) if id_}
    return dict(normalize(json.loads(_UUID.sub("<id>", json.dumps(essence.without_ignored(facts)))), ids))


def _metadata_sent(story: RecordedTask, essence: RequestNormalizer) -> Json:
    """Laid out as in `_delegation`, but with the redacted credentials that it leaves out."""
    sent = [essence.without_ignored(act.trigger.a2a_request.params) for act in story.acts if act.trigger]
    turns = [
        {"metadata": get_in(each, "message", "metadata"), "requestMetadata": get_in(each, "metadata")} for each in sent
    ]
    return essence.without_ignored({"turns": turns})


def _asked(take: RecordedCall, essence: RequestNormalizer, addresses: Addresses) -> Object:
    a2a_request = take.a2a_request
    if a2a_request.method == op.CANCEL_TASK:
        return {"cancel": True}
    content, context = essence.of(a2a_request)
    message = get_in(content, "message")
    return {
        "prompt": _parts(message),
        "metadata": get_in(message, "metadata"),
        "requestMetadata": get_in(content, "metadata"),
        "acceptedOutputModes": get_in(content, "configuration", "acceptedOutputModes"),
        "tenant": a2a_request.tenant,
        "path": addresses.path_of(take.exchange.request, a2a_request),
        "inConversation": bool(context and not a2a_request.task_id),
    }


def _outcome(story: RecordedTask, act: int, trigger: RecordedCall) -> Object:
    """Which passing state was seen, and which remark on its progress, is a matter of timing."""
    moments = [(index, moment) for index, moment in enumerate(story.moments) if moment.act == act]
    if not moments:
        return {"error": _failure(trigger)}
    index, last = moments[-1]
    is_unfinished = last.state is not None and phase(last.state) is Phase.ACTIVE
    answer = story.answer(index)
    message = last.event.agent_message if last.event and not is_unfinished else None
    is_new = answer.reply not in (None, story.answer(moments[0][0] - 1).reply)
    only_words = [answer.reply] if is_new and not (is_unfinished or answer.artifacts) else []
    # A follow-up's stream may open with the state that the last turn left.
    since = next(
        (n for n, (_, moment) in enumerate(moments) if not act or phase(moment.state) is Phase.ACTIVE), len(moments)
    )
    stops = {each.state for _, each in moments[since:] if phase(each.state) is Phase.INTERRUPTED} - {last.state}
    return {
        "state": "unfinished" if is_unfinished else last.state,
        "interruptions": sorted(filter(None, stops)),
        "answer": _parts(message) or only_words,
        "answerMetadata": {"metadata": get_in(message, "metadata")},
        "error": _failure(trigger) or (_failure(last.take) if last.event is None else None),
    }


def _failure(take: RecordedCall) -> str | None:
    exchange = take.exchange
    if take.error == HTTP_ERROR and exchange.reply:
        return f"HTTP {exchange.reply.status}"
    for event in filter(None, take.events):
        if event.kind in ("error", "undecodable"):
            return f"{event.error}: {event.text}" if event.error else event.kind
    return exchange.ended if exchange.ended in (EndReason.PEER_CLOSED, EndReason.UNREACHABLE) else None


def _parts(holder: Json) -> list[Json]:
    """With text joined, however it was cut."""
    merged: list[Json] = []
    for is_text, parts in groupby(
        list_at(holder, "parts"), lambda part: isinstance(get_in(part, "text"), str) and not get_in(part, "metadata")
    ):
        alike = list(parts)
        merged += [text_of({"parts": alike})] if is_text else alike
    return merged


def _compare(kind: str, peer: str, old: list[_Behaviour], new: list[_Behaviour]) -> Iterator[CassetteChange]:
    pairs: list[tuple[_Behaviour, _Behaviour]] = []
    for likeness in (lambda each: canonical(each.facts), lambda each: each.text):
        waiting = defaultdict(list)
        for each in reversed(new):
            waiting[likeness(each)].append(each)
        pairs += [(each, waiting[likeness(each)].pop()) for each in old if waiting[likeness(each)]]
        old, new = _unpaired(old, new, pairs)
    if len(old) * len(new) <= _PAIRS_WEIGHED:
        is_only_choice = len(old) == len(new) == 1
        for each in old:
            scored = [(_similarity(each, other), other) for other in new]
            score, best = max(scored, key=lambda entry: entry[0], default=(0, None))
            if best and (is_only_choice or score >= _SAME_PROMPT_ENOUGH):
                pairs.append((each, best))
                new.remove(best)
        old, new = _unpaired(old, new, pairs)
    for one, other in pairs:
        found, redacted = tuple(_changes(one, other)), tuple(dict.fromkeys(one.redacted + other.redacted))
        if found or redacted:
            yield CassetteChange("changed" if found else "same", kind, peer, one.text, found, redacted)
    yield from (CassetteChange("gone", kind, peer, each.text) for each in old)
    yield from (CassetteChange("added", kind, peer, each.text) for each in new)


def _similarity(old: _Behaviour, new: _Behaviour) -> float:
    if old.redaction != new.redaction and not any(_changes(old, new)):
        return 1
    return SequenceMatcher(None, old.text[:500], new.text[:500]).ratio()


def _changes(old: _Behaviour, new: _Behaviour) -> Iterator[Difference]:
    for each in differences(old.facts, new.facts):
        if not all(
            _hides_by_other_rules(old, new, each.path, before, after)
            or _hides_by_other_rules(new, old, each.path, after, before)
            for before, after in _differing_words(each.old, each.new)
        ):
            yield each


def _differing_words(old: Json, new: Json) -> list[tuple[Json, Json]]:
    """Each side may hide another word of one text. Values that can't be compared word by word are returned whole."""
    if isinstance(old, str) and isinstance(new, str) and old.count(" ") == new.count(" "):
        return [pair for pair in zip(old.split(" "), new.split(" "), strict=True) if pair[0] != pair[1]]
    return [(old, new)]


def _hides_by_other_rules(one: _Behaviour, other: _Behaviour, path: str, hidden: Json, shown: Json) -> bool:
    """Whether `one` may hide what `other` shows at `path` only because their redaction rules differ."""
    if one.redaction == other.redaction or path not in one.redacted:
        return False
    if one.redaction.version > 1:
        return other.redaction.version == 1 and differs_only_in_credentials(hidden, shown)
    if "token" in path.split("."):
        return isinstance(shown, str)
    found = hidden_values(hidden, shown)
    return bool(found) and all(could_have_hidden(*each) for each in found)


def _unpaired(
    old: list[_Behaviour], new: list[_Behaviour], pairs: list[tuple[_Behaviour, _Behaviour]]
) -> tuple[list[_Behaviour], list[_Behaviour]]:
    paired = {each for pair in pairs for each in pair}
    return [each for each in old if each not in paired], [each for each in new if each not in paired]
