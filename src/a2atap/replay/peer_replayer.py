"""Answers the calls to one peer, from the playback of a task or from the index of recorded requests."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from a2atap.analysis import task_queries
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.response_stream import Response
from a2atap.model.traffic import Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest, requested_version
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import UNSUPPORTED_OPERATION
from a2atap.replay.captured.id_pairs import IdPairs
from a2atap.replay.id_map import IdMap
from a2atap.replay.matching.addresses import Addresses
from a2atap.replay.matching.conversations import LiveConversation, SentTurn
from a2atap.replay.matching.equal_calls import EqualCalls
from a2atap.replay.matching.index import Match, MatchIndex
from a2atap.replay.matching.masks import MaskTimeout
from a2atap.replay.matching.misses import Candidate, Key, Miss, nearest
from a2atap.replay.matching.normalize import RequestNormalizer, canonical, without_delivery
from a2atap.replay.matching.pairing import Pairing
from a2atap.replay.matching.redacted import differs_only_in_credentials, last_source_of_secrets
from a2atap.replay.matching.warnings import MatchWarnings
from a2atap.replay.pushes import PushReplayer
from a2atap.replay.response import ResponseBuilder
from a2atap.replay.send_conversion import ConvertedSend
from a2atap.replay.tasks import listings, task_calls
from a2atap.replay.tasks.live_tasks import LiveTasks
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall, RecordedTask, is_refused_for_its_params
from a2atap.util.values import Json, string_at

_NOTHING_IGNORED = RequestNormalizer()


@dataclass(frozen=True)
class ReplayContext:
    """The options and services that all peers of a replay share."""

    cassette: CassetteIndex
    addresses: Addresses
    normalizer: RequestNormalizer
    speed: float
    strict: bool
    pushes: PushReplayer
    clock: Callable[[], float]
    warnings: MatchWarnings
    run_ids: IdPairs | None
    """The ids that A2A calls share with captured ones, or None if the cassette has none of those."""


@dataclass(frozen=True)
class _LiveCall:
    """A live request, in the three forms that replay needs."""

    candidate: Candidate
    redacted: A2ARequest
    sent: A2ARequest
    """The request before redaction, which supplies the ids for the reply."""


class PeerReplayer:
    def __init__(self, peer: str, calls: Mapping[RecordedCall, A2ARequest], replay: ReplayContext) -> None:
        """`calls` maps each recorded call to its request, redacted by the same rules as live requests."""
        self._peer = peer
        self._replay = replay
        self._index = MatchIndex()
        self._tasks = LiveTasks(peer, replay.cassette, replay.speed, replay.clock, replay.run_ids)
        self._holds_secrets = any(call.a2a_request is not redacted for call, redacted in calls.items())
        """Whether the cassette has values that the current rules hide. They can still tell its calls apart."""
        self._addresses: defaultdict[RecordedTask, set[str]] = defaultdict(set)
        self._tenants: defaultdict[RecordedTask, set[str | None]] = defaultdict(lambda: {None})
        self._task_ids = {task.task_id for call in calls if (task := call.task) and task.task_id and task.opening}
        self._candidates: dict[RecordedCall, Candidate] = {}
        self._refused_polls: dict[tuple[RecordedTask, Key], RecordedCall] = {}
        for call, redacted in calls.items():
            self._add_recorded(call, redacted)
        self._keys = {candidate.key for candidate in self._candidates.values()}
        self.used: Counter[RecordedCall] = Counter()
        self._pairing = Pairing(self._candidates, self._index, self._tasks, self.used)
        # Where a replayed peer made the same call as the client, the client gets its own answer first.
        for call in sorted(self._candidates, key=lambda call: bool(call.task and call.task.is_onward)):
            self._add_to_index(call, self._candidates[call])

    def answer(self, request: Request, variants: Sequence[A2ARequest], *, as_sent: A2ARequest) -> Response | Miss:
        """Returns the response to a live call, or a `Miss`.

        `request` is redacted. `variants` are its decoded forms under each set of redaction rules that the cassette may
        have been written with, and `as_sent` is its decoded form before redaction.
        """
        try:
            return self._answer(request, variants, as_sent)
        except MaskTimeout as error:
            return Miss(self._peer, as_sent.method, "could not be matched.", (str(error),))

    def _answer(self, request: Request, variants: Sequence[A2ARequest], as_sent: A2ARequest) -> Response | Miss:
        live = self._live_call(request, variants, as_sent)
        candidate, playback = live.candidate, self._tasks.named(as_sent.task_id)
        if playback and candidate.address not in self._addresses[playback.recorded]:
            return self._miss(candidate, f"goes to {candidate.address}, but its task is another agent's.")
        if playback and candidate.method in task_calls.METHODS:
            return self._answer_task_call(playback, live)
        if candidate.method in task_calls.METHODS and self._tasks.is_released(as_sent.task_id):
            return self._miss(candidate, "names a task that the real peer has taken over.")
        if candidate.method == op.LIST_TASKS and self._addresses:
            return self._answer_listing(live)
        run_ids = self._replay.run_ids
        if run_ids and candidate.context and (recorded_context := run_ids.recorded_context(candidate.context)):
            self._index.pair(recorded_context, candidate.context)
        may_repeat = not self._replay.strict
        if candidate.method in op.SENDS and self._pairing.follow(candidate, playback, may_repeat=may_repeat):
            # The conversation is paired with another recorded one, which changes what its ids map to.
            live, playback = self._live_call(request, variants, as_sent), self._tasks.named(as_sent.task_id)
            candidate = live.candidate
        if playback and candidate.method in op.SENDS:
            return self._answer_follow_up(playback, live)
        keys = [candidate.key]
        if candidate.method == op.GET_CARD:
            keys.insert(0, _versioned_key(candidate, request))
        for key in keys:
            if match := self._find(key, candidate):
                return self._serve(match, key, live, playback)
        return self._unmatched(live)

    def _find(self, key: Key, candidate: Candidate) -> Match | None:
        """Finds the best recording. If it is out of order or used up, one that is only equal may take its place."""
        preferred = self._pairing.likely_next(candidate)
        best = self._index.find(key, candidate, preferred)
        if best is None or len(best.among.all.calls) == 1 or self._is_due(best.call, candidate):
            return best
        other = self._index.find(key, candidate, preferred, loosely=True)
        return other if other and self._is_due(other.call, candidate) else best

    def _is_due(self, call: RecordedCall, candidate: Candidate) -> bool:
        if self._replay.strict and self.used[call]:
            return False
        is_send = candidate.method in op.SENDS
        return not (is_send and self._pairing.conversation_for(call, candidate.context).order_violation(call))

    def release(self, task_id: str) -> None:
        """Stops replaying a task, because the real peer has used its id in the reply to a forwarded call."""
        self._tasks.release(task_id)

    @property
    def recorded_contexts(self) -> dict[str, str]:
        """The recorded context id for each live one."""
        return self._index.recorded_context

    def _add_recorded(self, call: RecordedCall, redacted: A2ARequest) -> None:
        request, task = call.exchange.request, call.task
        # If a task predates the recording, its first call is indexed too, so that another live id can match it.
        is_first = task not in self._addresses
        if task:
            self._addresses[task].add(self._replay.addresses.of(request, redacted))
            self._tenants[task].add(redacted.tenant)
        if task and is_refused_for_its_params(call):
            self._refused_polls[task, self._candidate_of(request, redacted, redacted).key] = call
        elif not task or redacted.method not in task_calls.METHODS or is_first:
            is_follow_up = bool(task and redacted.method in op.SENDS and call is not task.opening)
            candidate = self._candidate_of(request, redacted, call.a2a_request)
            self._candidates[call] = replace(candidate, number=call.number, is_follow_up=is_follow_up)

    def _add_to_index(self, call: RecordedCall, candidate: Candidate) -> None:
        if not candidate.is_follow_up:
            is_first = self._pairing.may_be_first(call)
            self._index.add(call, candidate.key, candidate, is_first=is_first)
        if candidate.method == op.GET_CARD:
            self._index.add(call, _versioned_key(candidate, call.exchange.request), candidate)

    def _candidate_of(self, request: Request, redacted: A2ARequest, original: A2ARequest) -> Candidate:
        normalizer = self._replay.normalizer
        renamed = self._tasks.recorded_ids, self._index.recorded_context
        content, context = normalizer.of(redacted, *renamed)
        full, unmasked = content, None
        if redacted.problem:
            content = full = _malformed_content(request, redacted)
        elif normalizer.has_ignore_rules or self._holds_secrets:
            full, _ = _NOTHING_IGNORED.of(original if self._holds_secrets else redacted, *renamed)
        if normalizer.masks:
            content, unmasked = normalizer.masked(content, self._task_ids), without_delivery(content)
        address = self._replay.addresses.of(request, redacted)
        return Candidate(redacted.method, address, content, without_delivery(full), context, unmasked=unmasked)

    def _live_call(self, request: Request, variants: Sequence[A2ARequest], sent: A2ARequest) -> _LiveCall:
        """Picks the variant of a live request that matches a recorded one, or else the first variant."""
        calls = [_LiveCall(self._candidate_of(request, redacted, sent), redacted, sent) for redacted in variants]
        if known := next((each for each in calls if each.candidate.key in self._keys), None):
            return known
        live = calls[0].candidate
        for recorded in self._messages_with_unknown_secrets:
            contents = recorded.content_for(live.delivery), live.content_for(recorded.delivery)
            if recorded.key[:2] == live.key[:2] and differs_only_in_credentials(*contents):
                return replace(calls[0], candidate=replace(live, content=contents[0]))
        return calls[0]

    @cached_property
    def _messages_with_unknown_secrets(self) -> list[Candidate]:
        """The recorded messages that may hide a secret which the replay can't know yet when the live one arrives."""
        cutoff = last_source_of_secrets(call.exchange for call in self._replay.cassette.calls)
        by_key = {
            (candidate.key, candidate.delivery): candidate
            for call, candidate in self._candidates.items()
            if candidate.method in op.SENDS and call.exchange.at < cutoff and BLANK_MARK in canonical(candidate.content)
        }
        return list(by_key.values())

    def _serve(self, match: Match, key: Key, live: _LiveCall, playback: TaskPlayback | None) -> Response | Miss:
        """Marks a matched call as used, starts its task if it has one, and returns its response."""
        call, candidate = match.call, live.candidate
        if self.used[call] and self._replay.strict and candidate.method not in op.CARDS:
            reason = f"repeats call {call.number} more often than was recorded, and --strict is on."
            return self._miss(candidate, reason)
        conversation = self._pairing.conversation_for(call, candidate.context) if candidate.method in op.SENDS else None
        if conversation and (miss := self._check_order(conversation, call, candidate)):
            return miss
        self._index.serve(call, key, candidate.context)
        self.used[call] += 1
        ids = playback.ids if playback else self._tasks.new_ids()
        self._tasks.pair(ids, call, live.sent)
        if call.task and (call is call.task.opening or candidate.method in task_calls.METHODS):
            playback = self._tasks.open(call.task, ids, live.sent)
            self._pairing.pair_context(playback)
        if conversation:
            turn = SentTurn(call, live.sent, candidate.context, playback.task_id if playback else None)
            self._pairing.add(conversation, turn, playback)
        self._check_match(match, live)
        if playback and candidate.method in task_calls.METHODS:
            return self._answer_task_call(playback, live)
        return self._respond(call, live.sent, ids, playback)

    def _check_order(self, conversation: LiveConversation, call: RecordedCall, candidate: Candidate) -> Miss | None:
        """For a message that is out of order, returns a `Miss` under --strict, and otherwise adds a warning."""
        if why := conversation.order_violation(call):
            if self._replay.strict:
                return self._miss(candidate, f"comes out of order in its conversation, and --strict is on: {why}.")
            self._replay.warnings.note_out_of_order(call, conversation.recorded, why)
        return None

    def _check_match(self, match: Match, live: _LiveCall) -> None:
        call, warnings = match.call, self._replay.warnings
        warnings.check_ambiguous(call, match.among, live.candidate)
        if live.candidate.method in op.SENDS:
            is_exact_match = self._holds_secrets and self._candidates[call].full_content == live.candidate.full_content
            compared = [call.a2a_request] if is_exact_match else [call.a2a_request, live.redacted]
            warnings.check_redacted(call, *compared)

    def _respond(
        self, call: RecordedCall, live: A2ARequest, ids: IdMap, playback: TaskPlayback | None
    ) -> Response | Miss:
        builder = ResponseBuilder if live.method == call.a2a_request.method else ConvertedSend
        response = builder(call, live, ids, self._replay.speed, playback).response()
        if isinstance(response, Miss):
            return response
        return self._replay.pushes.with_pushes(response, call, live, playback)

    def _answer_task_call(self, playback: TaskPlayback, live: _LiveCall) -> Response | Miss:
        candidate = live.candidate
        if refusal := self._refused_polls.get((playback.recorded, candidate.key)):
            return ResponseBuilder(refusal, live.sent, playback.ids, self._replay.speed).response()
        if string_at(candidate.content, "tenant") not in self._tenants[playback.recorded]:
            return self._miss(candidate, "names another tenant than its task's.")
        return task_calls.answer(playback, live.sent, self._replay.speed)

    def _answer_follow_up(self, playback: TaskPlayback, live: _LiveCall) -> Response | Miss:
        """Answers a message that continues a task. Normally it has to match the start of the task's next turn."""
        candidate, task = live.candidate, playback.recorded
        names_other_context = _names_other_context(candidate, live.sent, playback.context_id)

        def match_among(calls: Sequence[RecordedCall | None]) -> Match | None:
            found = EqualCalls()
            for call in (each for each in calls if each and each in self._candidates):
                recorded = self._candidates[call]
                named_other = _names_other_context(recorded, call.a2a_request, task.context_id)
                if recorded.key == candidate.key and named_other == names_other_context:
                    found.add(call, recorded)
            return next((Match(call, found) for call in found.best_for(candidate).calls), None)

        if playback.canceled and not names_other_context:
            return ReplyEncoder(live.sent).error(UNSUPPORTED_OPERATION, "The task was canceled.")
        coming = list(playback.next_triggers())
        match = upcoming = match_among(coming)
        if not (match or self._replay.strict):
            match = match_among([task.turns[playback.turn].trigger])  # a retry
        if not match and names_other_context:  # the peer would refuse a wrong context in any turn
            refused = [turn.trigger for turn in task.turns if turn.trigger and turn.trigger.is_refused]
            match = match_among([call for call in refused if not (self._replay.strict and self.used[call])])
        if not match:
            return self._unmatched_follow_up(candidate, coming, names_other_context=names_other_context)
        conversation = self._pairing.conversation_of(playback, match.call)
        if upcoming:
            if miss := self._check_order(conversation, match.call, candidate):
                return miss
            playback.begin_turn_of(match.call)
            sent = SentTurn(match.call, live.sent, candidate.context, playback.task_id)
            self._pairing.add(conversation, sent, playback)
        self.used[match.call] += 1
        self._tasks.pair(playback.ids, match.call, live.sent)
        self._check_match(match, live)
        is_current = match.call is task.turns[playback.turn].trigger
        return self._respond(match.call, live.sent, playback.ids, playback if is_current else None)

    def _answer_listing(self, live: _LiveCall) -> Response | Miss:
        candidate = live.candidate
        match = self._index.find(candidate.key, candidate)
        is_repeat = bool(match and self.used[match.call])
        playbacks = []
        if not match or is_repeat:  # a page that is served for the first time needs no search through the tasks
            playbacks = [each for each in self._tasks if self._is_listed_by(each, candidate)]
        if match:
            self._index.serve(match.call, candidate.key, None)
            self.used[match.call] += 1
            self._check_match(match, live)
            speed = self._replay.speed
            return listings.recorded(match.call, live.sent, self._tasks, playbacks, speed, is_repeat=is_repeat)
        if playbacks and task_queries.page_start(live.sent.params) is not None:
            return listings.modelled(playbacks, live.sent)
        return self._unmatched(live)

    def _is_listed_by(self, playback: TaskPlayback, candidate: Candidate) -> bool:
        tenant = string_at(candidate.content, "tenant")
        return candidate.address in self._addresses[playback.recorded] and tenant in self._tenants[playback.recorded]

    def _unmatched(self, live: _LiveCall) -> Miss:
        """Returns a `Miss` with the most specific explanation that applies."""
        candidate = live.candidate
        if self._index.has(candidate):
            if candidate.context:
                where = "in another conversation, or in none"
            else:
                where = "only within a conversation (a contextId)"
            fix = "If conversations don't matter here, add: --ignore '$.message.contextId'"
            return self._miss(candidate, f"was recorded, but {where}.", (fix,))
        family = op.SENDS if candidate.method in op.SENDS else (candidate.method,)
        alike = [each for each in self._candidates.values() if each.method in family]
        if candidate.method not in task_calls.METHODS:
            return self._miss(candidate, f"matches nothing in {self._replay.cassette.name}.", nearest(candidate, alike))
        task_id = live.redacted.task_id
        task = self._tasks.recorded_task(task_id)
        if task and task.opening:
            details: tuple[str, ...] = (f"Call {task.opening.number} begins it, and has to be sent first.",)
        elif alike:
            details = nearest(candidate, alike)
        else:
            details = (
                f"--ignore '$.id' would not help: the cassette has no {candidate.method} "
                "for a task that it does not begin. Use the task id from the reply, or record the cassette again.",
            )
        return self._miss(candidate, f"names the task {task_id}, which no call of this replay has begun.", details)

    def _unmatched_follow_up(
        self, candidate: Candidate, coming: Sequence[RecordedCall], *, names_other_context: bool
    ) -> Miss:
        if names_other_context:
            return self._miss(candidate, "continues a task, but names another conversation than that task's.")
        if messages := [self._candidates[call] for call in coming if call.a2a_request.method in op.SENDS]:
            details = nearest(candidate, reversed(messages))
            return self._miss(candidate, "is not what was said next in its task.", details)
        return self._miss(candidate, "continues a task to which the recording sent nothing more at this point.")

    def _miss(self, live: Candidate, reason: str, details: tuple[str, ...] = ()) -> Miss:
        return Miss(self._peer, live.method, reason, details)


def _names_other_context(candidate: Candidate, original: A2ARequest, own: str | None) -> bool:
    """Whether a message names a context other than `own`.

    `candidate` has no context if --ignore drops it. The id comes from `original`, since it may be redacted.
    """
    return bool(candidate.context and own and string_at(original.params, "message", "contextId") != own)


def _malformed_content(request: Request, decoded: A2ARequest) -> Json:
    """Returns the content by which an invalid request is matched.

    A cassette doesn't keep the spacing of JSON, so only other bodies are compared as text.
    """
    document = decoded.document
    if isinstance(document, dict):
        document = {key: value for key, value in document.items() if key != "id"}
    body = {"text": request.body.decode("utf-8", "replace")} if document is None else {"json": document}
    return {"verb": request.verb, **body}


def _versioned_key(card_fetch: Candidate, request: Request) -> Key:
    """Returns a card fetch's key with the A2A version in it, since a peer may have a different card for each."""
    _, address, content = card_fetch.key
    return f"{op.GET_CARD} {requested_version(request)}", address, content
