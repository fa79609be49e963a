"""Stands in for one peer."""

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
from a2atap.replay.id_map import IdMap
from a2atap.replay.matching.addresses import Addresses
from a2atap.replay.matching.conversations import LiveConversation, SentTurn
from a2atap.replay.matching.equal_calls import EqualCalls
from a2atap.replay.matching.index import Match, MatchIndex
from a2atap.replay.matching.misses import Candidate, Key, Miss, nearest
from a2atap.replay.matching.normalize import RequestNormalizer, canonical
from a2atap.replay.matching.pairing import Pairing
from a2atap.replay.matching.redacted import differs_only_in_credentials, last_source_of_secrets
from a2atap.replay.matching.warnings import MatchWarnings
from a2atap.replay.pushes import PushReplayer
from a2atap.replay.response import ResponseBuilder
from a2atap.replay.tasks import listings, task_calls
from a2atap.replay.tasks.live_tasks import LiveTasks
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall, RecordedTask, is_refused_for_its_params
from a2atap.util.values import Json, string_at

_NOTHING_IGNORED = RequestNormalizer()


@dataclass(frozen=True)
class ReplayContext:
    """How the whole cassette is to be played."""

    script: CassetteIndex
    addresses: Addresses
    essence: RequestNormalizer
    speed: float
    strict: bool
    pushes: PushReplayer
    clock: Callable[[], float]
    doubts: MatchWarnings


@dataclass(frozen=True)
class _LiveCall:
    candidate: Candidate
    redacted: A2ARequest
    sent: A2ARequest
    """Not redacted. The ids for the reply are taken from it."""


class PeerReplayer:
    def __init__(self, peer: str, calls: Mapping[RecordedCall, A2ARequest], direction: ReplayContext) -> None:
        """`calls` has the request of each recorded call, redacted as live ones are."""
        self._peer = peer
        self._direction = direction
        self._shelves = MatchIndex()
        self._tasks = LiveTasks(peer, direction.script, direction.speed, direction.clock)
        self._holds_secrets = any(take.a2a_request is not redacted for take, redacted in calls.items())
        """Whether the cassette shows values that today's rules hide. They still tell its calls apart."""
        self._addresses: defaultdict[RecordedTask, set[str]] = defaultdict(set)
        self._tenants: defaultdict[RecordedTask, set[str | None]] = defaultdict(lambda: {None})
        self._candidates: dict[RecordedCall, Candidate] = {}
        self._refused_polls: dict[tuple[RecordedTask, Key], RecordedCall] = {}
        for take, redacted in calls.items():
            self._learn(take, redacted)
        self._keys = {candidate.key for candidate in self._candidates.values()}
        self.used: Counter[RecordedCall] = Counter()
        self._pairing = Pairing(self._candidates, self._shelves, self._tasks, self.used)
        # Where a replayed peer made the same call as the client, the client gets its own answer first.
        for take in sorted(self._candidates, key=lambda take: bool(take.story and take.story.is_onward)):
            self._shelve(take, self._candidates[take])

    def answer(self, request: Request, readings: Sequence[A2ARequest], *, as_sent: A2ARequest) -> Response | Miss:
        """`request` is redacted, and `readings` are its content by each set of rules that the cassette may have had."""
        live = self._read_live(request, readings, as_sent)
        call, task = live.candidate, self._tasks.named(as_sent.task_id)
        if task and call.address not in self._addresses[task.story]:
            return self._miss(call, f"goes to {call.address}, but its task is another agent's.")
        if task and call.method in task_calls.METHODS:
            return self._about_a_task(task, live)
        if call.method in task_calls.METHODS and self._tasks.is_disowned(as_sent.task_id):
            return self._miss(call, "names a task that the real peer has taken over.")
        if call.method == op.LIST_TASKS and self._addresses:
            return self._list(live)
        if call.method in op.SENDS and self._pairing.follow(call, task, may_repeat=not self._direction.strict):
            live, task = self._read_live(request, readings, as_sent), self._tasks.named(as_sent.task_id)
            call = live.candidate
        if task and call.method in op.SENDS:
            return self._follow_up(task, live)
        keys = [_versioned(call, request), call.key] if call.method == op.GET_CARD else [call.key]
        for key in keys:
            if match := self._shelves.find(key, call.context, call.full_content, self._pairing.likely_next(call)):
                return self._serve(match, key, live, task)
        return self._unmatched(live)

    def disown(self, task_id: str) -> None:
        """The real peer has spoken of this task, so it is the peer's from now on."""
        self._tasks.disown(task_id)

    @property
    def recorded_contexts(self) -> dict[str, str]:
        return self._shelves.recorded_context

    def _learn(self, take: RecordedCall, redacted: A2ARequest) -> None:
        request, story = take.exchange.request, take.story
        # The first call about a task that was there before the recording is how a task with another id finds it.
        is_first = story not in self._addresses
        if story:
            self._addresses[story].add(self._direction.addresses.of(request, redacted))
            self._tenants[story].add(redacted.tenant)
        if story and is_refused_for_its_params(take):
            self._refused_polls[story, self._read(request, redacted, redacted).key] = take
        elif not story or redacted.method not in task_calls.METHODS or is_first:
            is_follow_up = bool(story and redacted.method in op.SENDS and take is not story.opening)
            candidate = self._read(request, redacted, take.a2a_request)
            self._candidates[take] = replace(candidate, number=take.number, is_follow_up=is_follow_up)

    def _shelve(self, take: RecordedCall, call: Candidate) -> None:
        if not call.is_follow_up:
            self._shelves.add(
                take, call.key, call.context, call.full_content, is_first=self._pairing.may_be_first(take)
            )
        if call.method == op.GET_CARD:
            self._shelves.add(take, _versioned(call, take.exchange.request), None, call.full_content)

    def _read(self, request: Request, redacted: A2ARequest, original: A2ARequest) -> Candidate:
        essence, renamed = self._direction.essence, (self._tasks.recorded_ids, self._shelves.recorded_context)
        content, context = essence.of(redacted, *renamed)
        full = content
        if redacted.problem:
            content = full = _malformed_content(request, redacted)
        elif essence.has_ignore_rules or self._holds_secrets:
            full, _ = _NOTHING_IGNORED.of(original if self._holds_secrets else redacted, *renamed)
        return Candidate(redacted.method, self._direction.addresses.of(request, redacted), content, full, context)

    def _read_live(self, request: Request, readings: Sequence[A2ARequest], sent: A2ARequest) -> _LiveCall:
        calls = [_LiveCall(self._read(request, redacted, sent), redacted, sent) for redacted in readings]
        if known := next((call for call in calls if call.candidate.key in self._keys), None):
            return known
        live = calls[0].candidate
        for recorded in self._messages_with_unknown_secrets:
            if recorded.key[:2] == live.key[:2] and differs_only_in_credentials(recorded.content, live.content):
                return replace(calls[0], candidate=replace(live, content=recorded.content))
        return calls[0]

    @cached_property
    def _messages_with_unknown_secrets(self) -> list[Candidate]:
        """The recorded messages that may hide a secret which the live message still shows."""
        until = last_source_of_secrets(take.exchange for take in self._direction.script.takes)
        sends = (
            call for take, call in self._candidates.items() if call.method in op.SENDS and take.exchange.at < until
        )
        return list({call.key: call for call in sends if BLANK_MARK in canonical(call.content)}.values())

    def _serve(self, match: Match, key: Key, live: _LiveCall, task: TaskPlayback | None) -> Response | Miss:
        take, call = match.take, live.candidate
        if self.used[take] and self._direction.strict and call.method not in op.CARDS:
            return self._miss(call, f"repeats call {take.number} more often than was recorded, and --strict is on.")
        conversation = self._pairing.conversation_for(take, call.context) if call.method in op.SENDS else None
        if conversation and (miss := self._check_order(conversation, take, call)):
            return miss
        self._shelves.serve(take, key, call.context)
        self.used[take] += 1
        ids = task.ids if task else self._tasks.new_ids()
        self._tasks.pair(ids, take, live.sent)
        if take.story and (take is take.story.opening or call.method in task_calls.METHODS):
            task = self._tasks.open(take.story, ids, live.sent)
            self._pairing.pair_context(task)
        if conversation:
            self._pairing.add(
                conversation, SentTurn(take, live.sent, call.context, task.task_id if task else None), task
            )
        self._check_match(match, live)
        if task and call.method in task_calls.METHODS:
            return self._about_a_task(task, live)
        return self._give(take, live.sent, ids, task)

    def _check_order(self, conversation: LiveConversation, take: RecordedCall, call: Candidate) -> Miss | None:
        if why := conversation.disorder(take):
            if self._direction.strict:
                return self._miss(call, f"comes out of order in its conversation, and --strict is on: {why}.")
            self._direction.doubts.note_disorder(take, conversation.recorded, why)
        return None

    def _check_match(self, match: Match, live: _LiveCall) -> None:
        take, doubts = match.take, self._direction.doubts
        doubts.check_ambiguous(take, match.among)
        if live.candidate.method in op.SENDS:
            is_shown_whole = self._holds_secrets and self._candidates[take].full_content == live.candidate.full_content
            doubts.check_redacted(take, take.a2a_request, *([] if is_shown_whole else [live.redacted]))

    def _give(self, take: RecordedCall, live: A2ARequest, ids: IdMap, task: TaskPlayback | None) -> Response | Miss:
        response = ResponseBuilder(take, live, ids, self._direction.speed, task).response()
        return response if isinstance(response, Miss) else self._direction.pushes.around(response, take, live, task)

    def _about_a_task(self, task: TaskPlayback, live: _LiveCall) -> Response | Miss:
        call = live.candidate
        if refusal := self._refused_polls.get((task.story, call.key)):
            return ResponseBuilder(refusal, live.sent, task.ids, self._direction.speed).response()
        if string_at(call.content, "tenant") not in self._tenants[task.story]:
            return self._miss(call, "names another tenant than its task's.")
        return task_calls.answer(task, live.sent, self._direction.speed)

    def _follow_up(self, task: TaskPlayback, live: _LiveCall) -> Response | Miss:
        call, story = live.candidate, task.story
        names_other_context = _names_other_context(call, live.sent, task.context_id)

        def same_among(takes: Sequence[RecordedCall | None]) -> Match | None:
            found = EqualCalls()
            for take in (each for each in takes if each and each in self._candidates):
                recorded = self._candidates[take]
                named_other = _names_other_context(recorded, take.a2a_request, story.context_id)
                if recorded.key == call.key and named_other == names_other_context:
                    found.add(take, recorded.full_content)
            return Match(found.nearest(call.full_content).takes[0], found) if found.all.takes else None

        if task.canceled and not names_other_context:
            return ReplyEncoder(live.sent).error(UNSUPPORTED_OPERATION, "The task was canceled.")
        coming = list(task.next_triggers())
        match = upcoming = same_among(coming)
        if not (match or self._direction.strict):
            match = same_among([story.acts[task.act].trigger])  # a retry
        if not match and names_other_context:  # which is as wrong at any other time
            refused = [act.trigger for act in story.acts if act.trigger and act.trigger.is_refused]
            match = same_among([take for take in refused if not (self._direction.strict and self.used[take])])
        if not match:
            return self._unmatched_follow_up(call, coming, names_other_context=names_other_context)
        conversation = self._pairing.conversation_of(task, match.take)
        if upcoming:
            if miss := self._check_order(conversation, match.take, call):
                return miss
            task.begin_act_of(match.take)
            self._pairing.add(conversation, SentTurn(match.take, live.sent, call.context, task.task_id), task)
        self.used[match.take] += 1
        self._tasks.pair(task.ids, match.take, live.sent)
        self._check_match(match, live)
        is_current = match.take is story.acts[task.act].trigger
        return self._give(match.take, live.sent, task.ids, task if is_current else None)

    def _list(self, live: _LiveCall) -> Response | Miss:
        call = live.candidate
        match = self._shelves.find(call.key, None, call.full_content)
        is_repeat = bool(match and self.used[match.take])
        # A page that is served for the first time needs no search through the tasks.
        tasks = [] if match and not is_repeat else [task for task in self._tasks if self._is_listed_by(task, call)]
        if match:
            self._shelves.serve(match.take, call.key, None)
            self.used[match.take] += 1
            self._check_match(match, live)
            speed = self._direction.speed
            return listings.recorded(match.take, live.sent, self._tasks, tasks, speed, is_repeat=is_repeat)
        if tasks and task_queries.page_start(live.sent.params) is not None:
            return listings.modelled(tasks, live.sent)
        return self._unmatched(live)

    def _is_listed_by(self, task: TaskPlayback, call: Candidate) -> bool:
        tenant = string_at(call.content, "tenant")
        return call.address in self._addresses[task.story] and tenant in self._tenants[task.story]

    def _unmatched(self, live: _LiveCall) -> Miss:
        call = live.candidate
        if self._shelves.has(call.key):
            where = (
                "in another conversation, or in none" if call.context else "only within a conversation (a contextId)"
            )
            cure = "If conversations don't matter here, add: --ignore '$.message.contextId'"
            return self._miss(call, f"was recorded, but {where}.", (cure,))
        family = op.SENDS if call.method in op.SENDS else (call.method,)
        alike = [each for each in self._candidates.values() if each.method in family]
        if call.method not in task_calls.METHODS:
            return self._miss(call, f"matches nothing in {self._direction.script.name}.", nearest(call, alike))
        task_id = live.redacted.task_id
        story = self._tasks.story_of(task_id)
        if story and story.opening:
            details: tuple[str, ...] = (f"Call {story.opening.number} begins it, and has to be sent first.",)
        elif alike:
            details = nearest(call, alike)
        else:
            details = (
                f"--ignore '$.id' would not help: the cassette has no {call.method} for a task that it does not begin. "
                "Use the task id from the reply, or record the cassette again.",
            )
        return self._miss(call, f"names the task {task_id}, which no call of this replay has begun.", details)

    def _unmatched_follow_up(
        self, call: Candidate, coming: Sequence[RecordedCall], *, names_other_context: bool
    ) -> Miss:
        if names_other_context:
            return self._miss(call, "continues a task, but names another conversation than that task's.")
        if messages := [self._candidates[take] for take in coming if take.a2a_request.method in op.SENDS]:
            return self._miss(call, "is not what was said next in its task.", nearest(call, reversed(messages)))
        return self._miss(call, "continues a task to which the recording sent nothing more at this point.")

    def _miss(self, live: Candidate, reason: str, details: tuple[str, ...] = ()) -> Miss:
        return Miss(self._peer, live.method, reason, details)


def _names_other_context(call: Candidate, original: A2ARequest, own: str | None) -> bool:
    """`call` shows whether the context counts, and `original` has its id even if that is redacted in `call`."""
    return bool(call.context and own and string_at(original.params, "message", "contextId") != own)


def _malformed_content(request: Request, a2a_request: A2ARequest) -> Json:
    """A cassette doesn't keep the spacing of JSON, so only other bodies are compared as text."""
    document = a2a_request.document
    if isinstance(document, dict):
        document = {key: value for key, value in document.items() if key != "id"}
    body = {"text": request.body.decode("utf-8", "replace")} if document is None else {"json": document}
    return {"verb": request.verb, **body}


def _versioned(card_fetch: Candidate, request: Request) -> Key:
    """A peer may serve each version its own card."""
    _, address, content = card_fetch.key
    return f"{op.GET_CARD} {requested_version(request)}", address, content
