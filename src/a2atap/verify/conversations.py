"""Finds a cassette's conversations: the messages and cancels that depend on each other, and how each turned out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from a2atap.client.resend import has_placeholder
from a2atap.model.fingerprints import is_distinctive
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.upgrade import reshape
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall, RecordedTask
from a2atap.util import jsontext
from a2atap.util.text import one_line
from a2atap.util.values import Object, get_in, list_at, object_at, string_at
from a2atap.verify.outcomes import Outcome, outcome_changes
from a2atap.verify.questions import order_changes
from a2atap.verify.shapes import Change

TRIGGERS = (*op.SENDS, op.CANCEL_TASK)

_MAY_HOLD_A_MESSAGE = (op.BATCH, op.UNDECODABLE)
_MAX_CHANGES = 100
_TOKEN = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class RecordedTurn:
    call: RecordedCall
    outcome: Outcome
    pause: float | None = None
    """The seconds until the client's next turn, if it took that while the task was still working."""
    flaw: str | None = None
    """Why the cassette does not show how the turn ended, if it doesn't."""

    @property
    def params(self) -> Object:
        """The request, without the tenant, which belongs to the interface, and without a webhook."""
        params = reshape(object_at(self.call.a2a_request.params), drop=("tenant",))
        if configuration := object_at(params, "configuration"):
            webhooks = tuple(key for key in configuration if "pushnotification" in key.lower().replace("_", ""))
            params["configuration"] = reshape(configuration, drop=webhooks)
        return params

    @property
    def named_tasks(self) -> list[str]:
        request = self.call.a2a_request
        named = (request.task_id, *list_at(request.params, "message", "referenceTaskIds"))
        return [str(each) for each in named if each]

    @property
    def task_id(self) -> str | None:
        return self.call.task.task_id if self.call.task else None

    @property
    def context_id(self) -> str | None:
        in_reply = next((event.context_id for event in self.call.events if event and event.context_id), None)
        return in_reply or (self.call.task.context_id if self.call.task else None)


@dataclass(eq=False)
class Conversation:
    peer: str
    turns: list[RecordedTurn] = field(default_factory=list)

    @property
    def name(self) -> str:
        first = self.turns[0].call
        text = first.a2a_request.text
        return f"{self.peer} c{first.number}: {one_line(text, 50) if text else one_line(first.a2a_request.method)}"

    @property
    def is_onward(self) -> bool:
        """Whether another peer in the cassette began it."""
        task = self.turns[0].call.task
        return bool(task and task.is_onward)

    @property
    def obstacle(self) -> str | None:
        """Why the conversation can't be sent or can't be compared, or None if it can."""
        begun: set[str | None] = set()
        for turn in self.turns:
            request, call = turn.call.a2a_request, f"c{turn.call.number}"
            if request.problem or request.method not in TRIGGERS:
                return f"the request of {call} was not kept whole, or is not one readable message"
            if has_placeholder(jsontext.dump(turn.params)):
                return f"the request of {call} has a redacted value, and a placeholder is never sent"
            if not begun.issuperset(turn.named_tasks) and turn.outcome.error != "TaskNotFound":
                return f"{call} names a task that the cassette did not begin at this peer"
            if turn.flaw:
                return f"{call} {turn.flaw}, so there is no outcome to compare with"
            begun.add(turn.task_id)
        return None

    @property
    def has_unseen_result(self) -> bool:
        """Whether a task worked on after the peer had refused the client's last turn, as it may refuse a cancel."""
        last = {turn.call.task: turn for turn in self.turns if not turn.outcome.error}
        return any(turn.outcome.is_working for turn in last.values())

    def changes(self, live: Sequence[Outcome]) -> list[tuple[int, Change]]:
        """Compares the outcomes of the turns that have been sent so far. Each change comes with its turn's index."""
        recorded = [turn.outcome for turn in self.turns]
        found = list(order_changes(_questions(recorded), _questions(live)))
        for index, pair in enumerate(zip(recorded, live, strict=False)):
            changes = sorted(dict.fromkeys(outcome_changes(*pair)), key=lambda change: not change.is_failure)
            found += [(index, change) for change in islice(changes, _MAX_CHANGES)]
        return sorted(found, key=lambda each: each[0])


def _questions(outcomes: Sequence[Outcome]) -> dict[int, str]:
    return {index: outcome.text for index, outcome in enumerate(outcomes) if outcome.is_question}


def find_conversations(index: CassetteIndex) -> list[Conversation]:
    """Returns the conversations in the order in which they began. A turn joins those whose ids it names."""
    turns = {turn.call: turn for task in index.tasks for turn in _turns_of(task)}
    found: list[Conversation] = []
    by_id: dict[tuple[str, str | RecordedTask | None], Conversation] = {}
    for call in index.calls:
        if call.a2a_request.method not in (*TRIGGERS, *_MAY_HOLD_A_MESSAGE):
            continue
        peer, turn = call.exchange.peer, turns.get(call) or _turn_without_a_task(call)
        context = string_at(call.a2a_request.params, "message", "contextId")
        quoted = filter(is_distinctive, _TOKEN.findall(call.exchange.request.body.decode(errors="replace")))
        names = (call.task, context, *turn.named_tasks, *quoted)
        earlier = {by_id[peer, name] for name in names if name and (peer, name) in by_id}
        conversation, *others = sorted(earlier, key=lambda each: each.turns[0].call.number) or [Conversation(peer)]
        if not earlier:
            found.append(conversation)
        for other in others:
            conversation.turns = sorted(conversation.turns + other.turns, key=lambda each: each.call.number)
            by_id |= {key: conversation for key, owner in by_id.items() if owner is other}
            found.remove(other)
        conversation.turns.append(turn)
        by_id |= {(peer, name): conversation for name in (call.task, context, turn.task_id, turn.context_id)}
    return found


def _turn_without_a_task(call: RecordedCall) -> RecordedTurn:
    outcome = _outcome(call, [], {}, {})
    return RecordedTurn(call, outcome, flaw=_flaw(call, outcome))


def _turns_of(task: RecordedTask) -> Iterator[RecordedTurn]:
    before: Object = {}
    count = 0
    for index, turn in enumerate(task.turns):
        count += len(updates := task.updates_in(index))
        if (call := turn.trigger) is None:
            continue
        after = task.result(count - 1).task if count else {}
        outcome = _outcome(call, [update.event for update in updates if update.event], after, before)
        is_working = outcome.is_working or is_stale(call.a2a_request.params, outcome, before)
        if outcome.is_working and index + 1 < len(task.turns):
            yield RecordedTurn(call, outcome, pause=task.turns[index + 1].began - turn.began)
        elif is_working:
            yield RecordedTurn(
                call, outcome, flaw="broke off or was left, or a rewrite ended it, before its task stopped"
            )
        else:
            yield RecordedTurn(call, outcome, flaw=_flaw(call, outcome))
            before = after if outcome.state else before


def is_stale(params: Object, outcome: Outcome, before: Object) -> bool:
    """Whether a follow-up that does not wait has so far seen only the question that it answers."""
    does_not_wait = get_in(params, "configuration", "returnImmediately") is True
    return does_not_wait and outcome.is_question and outcome.status == before.get("status")


def _outcome(call: RecordedCall, updates: list[Event], task: Object, before: Object) -> Outcome:
    status = call.exchange.reply.status if call.exchange.reply else 0
    return Outcome.of(status, [event for event in call.events if event], updates, task, before)


def _flaw(call: RecordedCall, outcome: Outcome) -> str | None:
    if outcome.error:
        return None
    if any(event and event.kind == "undecodable" for event in call.events):
        return "has a reply that is unreadable or was not kept whole"
    if outcome.state or outcome.is_direct:
        return None
    if call.exchange.ended is EndReason.OK:
        return "has a reply with neither a task nor a message"
    return f"broke off ({call.exchange.ended})"
