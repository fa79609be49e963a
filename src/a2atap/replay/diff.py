"""Compares the behaviour in two cassettes. Ids, timing, chunking and the number of polls are ignored."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from a2atap.analysis.task_result import TaskResult
from a2atap.model.cassettes import Cassette
from a2atap.model.runs import REDACTION_VERSION
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import CallKind, EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import upgrade_card
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from a2atap.replay.captured.behaviour import facts_of_captured
from a2atap.replay.matching.addresses import Addresses
from a2atap.replay.matching.legacy_redaction import could_have_hidden
from a2atap.replay.matching.normalize import RequestNormalizer, canonical, normalize
from a2atap.replay.matching.redacted import differs_only_in_credentials, hidden_values, redacted_paths
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall, RecordedTask, TaskUpdate
from a2atap.util.differences import Difference, differences
from a2atap.util.errors import BadInput
from a2atap.util.urls import target_of
from a2atap.util.values import Json, Object, get_in, list_at, string_at, text_of

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MIN_PROMPT_SIMILARITY = 0.5
_MAX_PAIRS_SCORED = 10_000


@dataclass(frozen=True)
class CassetteChange:
    change: str
    """One of "added", "gone" and "changed", or "same" for an entry of `CassetteDiff.unverified`."""
    kind: str
    """One of "delegation", "card", "extended card", "model call", "tool call", "MCP call" and "HTTP call"."""
    peer: str
    text: str
    differences: tuple[Difference, ...] = ()
    redacted: tuple[str, ...] = ()
    """The paths that are redacted on either side, where the comparison can't be trusted."""
    began: tuple[float | None, float | None] = (None, None)
    """The time of its first call in the old cassette and in the new, by which a view can find its rows."""


@dataclass(frozen=True)
class CassetteDiff:
    drifts: list[CassetteChange]
    unverified: list[CassetteChange]
    """The pairs that look the same, but may differ in their redacted values."""
    uncompared: tuple[CallKind, ...] = ()
    """The kinds of call that only one of the two runs captured."""


class _Redaction(NamedTuple):
    version: int
    hid_anything: bool
    """A cassette that hid nothing counts as version 1, whichever rules it was written under."""


@dataclass(frozen=True, eq=False)
class _Behaviour:
    """One delegation, card or captured call, reduced to the facts that are compared."""

    text: str
    facts: Object
    redaction: _Redaction
    at: float
    redacted: tuple[str, ...] = ()


def compare(old: Cassette, new: Cassette, ignore: Iterable[str] = (), masks: Iterable[str] = ()) -> CassetteDiff:
    """The masks that either cassette was recorded with apply too."""
    normalizer = RequestNormalizer(ignore, [*old.setup.masks, *new.setup.masks, *masks])
    kinds = set(old.setup.capture), set(new.setup.capture)
    if old.setup.redaction_version != new.setup.redaction_version:
        old, new = _redact_again(old), _redact_again(new)
    before, after = (_behaviours(cassette, normalizer, set.intersection(*kinds)) for cassette in (old, new))
    found = [each for group in before | after for each in _compare(*group, before.get(group, []), after.get(group, []))]
    return CassetteDiff(
        [each for each in found if each.change != "same"],
        [each for each in found if each.change == "same"],
        tuple(sorted(set.symmetric_difference(*kinds))),
    )


def check_comparable(cassette: Cassette, name: str) -> None:
    if not cassette.is_whole:
        raise BadInput(f"{name} is from a run that lost calls, so it can't be compared.\nRecord it again.")


def _redact_again(cassette: Cassette) -> Cassette:
    """Applies the current redaction rules, which hide some values that earlier versions kept."""
    if cassette.setup.redaction_version >= REDACTION_VERSION:
        return cassette
    redactor = Redactor(RedactionRules(), None)
    for exchange in cassette.all_exchanges:  # a call may quote a secret that only a later one reveals
        redactor.exchange(exchange)
    exchanges, captured = (list(map(redactor.exchange, calls)) for calls in (cassette.exchanges, cassette.captured))
    return replace(cassette, exchanges=exchanges, captured=captured)


def _behaviours(
    cassette: Cassette, normalizer: RequestNormalizer, kinds: Collection[CallKind]
) -> dict[tuple[str, str], list[_Behaviour]]:
    """Returns a cassette's delegations, distinct cards and captured calls of `kinds`, grouped by kind and peer."""
    index, redaction = CassetteIndex(cassette), _Redaction(cassette.setup.redaction_version, cassette.has_redactions)
    groups, addresses = defaultdict(list), Addresses(index)
    for task in index.tasks:
        if task.opening:
            text = task.opening.a2a_request.text or ""
            facts = _delegation(task, normalizer, addresses)
            redacted = dict.fromkeys([*redacted_paths(facts), *redacted_paths(_metadata_sent(task, normalizer))])
            groups["delegation", task.peer].append(
                _Behaviour(text, facts, redaction, task.opening.exchange.at, tuple(redacted))
            )
    for call, card in index.cards():
        seen = groups["card" if call.a2a_request.method == op.GET_CARD else "extended card", call.exchange.peer]
        facts = normalizer.masked(_card(normalizer.without_ignored(upgrade_card(card))))
        if facts not in (each.facts for each in seen):
            seen.append(_Behaviour(string_at(card, "name") or "", facts, redaction, call.exchange.at))
    for kind, server, text, facts, at in facts_of_captured(cassette, index, kinds, normalizer):
        groups[kind, server].append(_Behaviour(text, facts, redaction, at, tuple(redacted_paths(facts))))
    return groups


def _card(card: Json) -> Object:
    """Returns the facts of a card, without hosts, ports and signature values, which vary between runs."""
    listed = [each for each in list_at(card, "supportedInterfaces") if isinstance(each, dict)]
    places = [each | {"url": target_of(string_at(each, "url") or "")} for each in listed]
    facts = {**(card or {}), "supportedInterfaces": places, "signatures": bool(get_in(card, "signatures"))}
    # normalize() drops empty objects, but in these fields they name the scheme.
    security = {key: facts[key] for key in ("securitySchemes", "securityRequirements") if facts.get(key)}
    return dict(normalize(facts)) | security


def _delegation(task: RecordedTask, normalizer: RequestNormalizer, addresses: Addresses) -> Object:
    updates, replies = defaultdict(list), _replies_before_artifacts(task)
    for index, update in enumerate(task.updates):
        updates[update.turn].append((index, update))
    turns = [
        _request_facts(turn.trigger, normalizer, addresses) | _outcome(number, turn.trigger, updates[number], replies)
        for number, turn in enumerate(task.turns)
        if turn.trigger
    ]
    result = task.result()
    artifacts = [
        {"name": each.get("name"), "parts": _parts(each), "metadata": each.get("metadata")} for each in result.artifacts
    ]
    facts = {"turns": turns, "artifacts": artifacts, "metadata": result.task.get("metadata")}
    ids = {id_: "<id>" for id_ in (task.task_id, task.context_id) if id_}
    kept = normalizer.masked(normalizer.without_ignored(facts))
    return dict(normalize(json.loads(_UUID.sub("<id>", json.dumps(kept))), ids))


def _metadata_sent(task: RecordedTask, normalizer: RequestNormalizer) -> Json:
    """Returns the metadata that was sent, at the same paths as in `_delegation` but with redacted credentials kept."""
    sent = [normalizer.without_ignored(turn.trigger.a2a_request.params) for turn in task.turns if turn.trigger]
    turns = [
        {"metadata": get_in(each, "message", "metadata"), "requestMetadata": get_in(each, "metadata")} for each in sent
    ]
    return normalizer.without_ignored({"turns": turns})


def _request_facts(call: RecordedCall, normalizer: RequestNormalizer, addresses: Addresses) -> Object:
    request = call.a2a_request
    if request.method == op.CANCEL_TASK:
        return {"cancel": True}
    content, context = normalizer.of(request)
    message = get_in(content, "message")
    return {
        "prompt": _parts(message),
        "metadata": get_in(message, "metadata"),
        "requestMetadata": get_in(content, "metadata"),
        "acceptedOutputModes": get_in(content, "configuration", "acceptedOutputModes"),
        "tenant": request.tenant,
        "path": addresses.path_of(call.exchange.request, request),
        "inConversation": bool(context and not request.task_id),
    }


def _replies_before_artifacts(task: RecordedTask) -> dict[int, str | None]:
    """Returns the task's reply after each update, by the update's index, for as long as the task has no artifact."""
    result, replies = TaskResult(), {}
    for index, update in enumerate(task.updates):
        update.add_to(result)
        if result.artifacts:
            break
        replies[index] = result.reply
    return replies


def _outcome(
    turn: int, trigger: RecordedCall, updates: list[tuple[int, TaskUpdate]], replies: dict[int, str | None]
) -> Object:
    """Returns how a turn ended. Intermediate states and progress messages depend on timing, and are left out."""
    if not updates:
        return {"error": _failure(trigger)}
    index, last = updates[-1]
    is_unfinished = last.state is not None and phase(last.state) is Phase.ACTIVE
    message = last.event.agent_message if last.event and not is_unfinished else None
    is_new = replies.get(index) not in (None, replies.get(updates[0][0] - 1))
    text_reply = [replies[index]] if is_new and not is_unfinished else []
    # A follow-up's stream may open with the state that the last turn left.
    active = (n for n, (_, update) in enumerate(updates) if phase(update.state) is Phase.ACTIVE)
    since = next(active, len(updates)) if turn > 0 else 0
    stops = {each.state for _, each in updates[since:] if phase(each.state) is Phase.INTERRUPTED} - {last.state}
    return {
        "state": "unfinished" if is_unfinished else last.state,
        "interruptions": sorted(filter(None, stops)),
        "answer": _parts(message) or text_reply,
        "answerMetadata": {"metadata": get_in(message, "metadata")},
        "error": _failure(trigger) or (_failure(last.call) if last.event is None else None),
    }


def _failure(call: RecordedCall) -> str | None:
    exchange = call.exchange
    if call.error == HTTP_ERROR and exchange.reply:
        return f"HTTP {exchange.reply.status}"
    for event in filter(None, call.events):
        if event.kind in ("error", "undecodable"):
            return f"{event.error}: {event.text}" if event.error else event.kind
    return exchange.ended if exchange.ended in (EndReason.PEER_CLOSED, EndReason.UNREACHABLE) else None


def _parts(holder: Json) -> list[Json]:
    """Returns the parts of a message or an artifact, with adjacent text parts joined."""
    merged: list[Json] = []
    for is_text, parts in groupby(
        list_at(holder, "parts"), lambda part: isinstance(get_in(part, "text"), str) and not get_in(part, "metadata")
    ):
        alike = list(parts)
        merged += [text_of({"parts": alike})] if is_text else alike
    return merged


def _compare(kind: str, peer: str, old: list[_Behaviour], new: list[_Behaviour]) -> Iterator[CassetteChange]:
    """Pairs old with new by equal facts, then by equal text, then by similar text, and yields what differs."""
    pairs: list[tuple[_Behaviour, _Behaviour]] = []
    for similarity_key in (lambda each: canonical(each.facts), lambda each: each.text):
        waiting = defaultdict(list)
        for each in reversed(new):
            waiting[similarity_key(each)].append(each)
        pairs += [(each, waiting[similarity_key(each)].pop()) for each in old if waiting[similarity_key(each)]]
        old, new = _unpaired(old, new, pairs)
    if len(old) * len(new) <= _MAX_PAIRS_SCORED:
        is_only_choice = len(old) == len(new) == 1
        for each in old:
            scored = [(_similarity(each, other), other) for other in new]
            score, best = max(scored, key=lambda entry: entry[0], default=(0, None))
            if best and (is_only_choice or score >= _MIN_PROMPT_SIMILARITY):
                pairs.append((each, best))
                new.remove(best)
        old, new = _unpaired(old, new, pairs)
    for one, other in pairs:
        found, redacted = tuple(_changes(one, other)), tuple(dict.fromkeys(one.redacted + other.redacted))
        if found or redacted:
            yield CassetteChange(
                "changed" if found else "same", kind, peer, one.text, found, redacted, (one.at, other.at)
            )
    yield from (CassetteChange("gone", kind, peer, each.text, began=(each.at, None)) for each in old)
    yield from (CassetteChange("added", kind, peer, each.text, began=(None, each.at)) for each in new)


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
    """Returns the pairs of words that differ, since each side may have redacted a different word of one text.

    Values that can't be compared word by word are returned whole.
    """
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
