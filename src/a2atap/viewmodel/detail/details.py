"""One call of any kind, event, delegation, task, finding or agent in full.

A detail has two halves. `detail_of` returns its facts, which are short. `content_of` yields its blocks, which can be
as long as the traffic.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from a2atap.model.traffic import Exchange, FrameKind
from a2atap.query.rows import Row
from a2atap.query.sources import (
    CALLS,
    CAPTURED_SOURCES,
    DELEGATIONS,
    EVENTS,
    FINDINGS,
    HTTP_CALLS,
    MODEL_CALLS,
    TASKS,
    TOOL_CALLS,
    Source,
)
from a2atap.util.text import elapsed, escape_controls, iso_time, one_line, pluralize
from a2atap.util.values import Json, list_at, string_at
from a2atap.viewmodel.blocks import Block, HeaderList, Heading, Paragraph, TableBlock, field_blocks
from a2atap.viewmodel.captured.content import captured_content
from a2atap.viewmodel.captured.phrases import NOUNS
from a2atap.viewmodel.captured.summaries import server_of
from a2atap.viewmodel.captured.tokens import tokens_of
from a2atap.viewmodel.content.passages import THOUGHT_MARK
from a2atap.viewmodel.detail.conversation import artifact_sections, conversation, event_text
from a2atap.viewmodel.detail.messages import raw_reply, raw_request
from a2atap.viewmodel.labels import Label, Line, Tone, escaped, field_line, field_lines, joined, value_line
from a2atap.viewmodel.overview.lists import captured_table
from a2atap.viewmodel.overview.time_shares import TimeShare, time_shares
from a2atap.viewmodel.related import RelatedRows
from a2atap.viewmodel.status.outcomes import call_outcome, captured_outcome, delegation_outcome
from a2atap.viewmodel.status.silences import silences

_FIELDS = {
    CALLS: "run peer method version binding tenant url status error ended task_id delegation at duration first_event"
    " rewritten replayed",
    EVENTS: "run peer call kind task_id state at",
    DELEGATIONS: "run peer agent caller parent link task_id state error turns at duration",
    TASKS: "run peer context_id delegation states polls at duration",
    FINDINGS: "message cure spec calls",
    MODEL_CALLS: "run provider model caller parent url status error at duration first_event replayed",
    TOOL_CALLS: "run server tool caller parent url status error at duration replayed",
    HTTP_CALLS: "run method caller parent url status error at duration replayed",
}
_KEY_FIELDS = ("provider", "url", "status", "link", "error", "rewritten", "context_id", *_FIELDS[FINDINGS].split())
_NEVER_SHORTENED = ("url", "task_id", "context_id", "rewritten", "message", "cure", "spec")
_FACT_NAMES = {"first_event": "latency"}
_SUBJECT_FIELDS = {
    CALLS: ("peer", "method"),
    EVENTS: ("peer", "kind"),
    MODEL_CALLS: ("model",),
    TOOL_CALLS: ("server", "tool"),
    HTTP_CALLS: ("method", "host"),
}
_CONTAINER_FIELDS = {CALLS: "delegation", EVENTS: "call", TASKS: "delegation"} | dict.fromkeys(
    CAPTURED_SOURCES, "parent"
)


class Fact(NamedTuple):
    name: str
    value: Line
    is_key: bool = True
    """False for a fact that can be left out where space is short, usually because the row's list shows it."""


@dataclass(frozen=True)
class Detail:
    title: Line
    """The kind of row and its id, such as "Call c12"."""
    caption: str
    """A line that tells the row from others, such as "c12 · hotels · GetTask"."""
    facts: tuple[Fact, ...]
    time_shares: tuple[TimeShare, ...] = ()
    within: str | None = None
    """The id of the row that this one is a part of."""


def detail_of(related: RelatedRows, row: Row) -> Detail:
    source = row.source
    facts = [
        _fact(source, name, tuple(value) if isinstance(value, list) else value)
        for name in _FIELDS[source].split()
        if (value := row.value(name)) is not None and value is not False
    ]
    if source is FINDINGS:
        title = *field_line(row, "severity"), Label(" "), Label(row["rule"], Tone.STRONG)
        return Detail(title, row["rule"], tuple(facts), within=row["call"])
    if source is CALLS:
        facts += _outcome_fact(call_outcome(row), facts)
        if reason := related.recording.exchange(row).reason:
            facts.append(Fact("reason", (escaped(reason),)))
    elif source is DELEGATIONS:
        last_call = max(related.calls(row), key=lambda call: call.ended or call.began, default=None)
        facts += _outcome_fact(delegation_outcome(related.recording, row, last_call), facts)
        facts += [Fact("silence", (each.sentence,)) for each in silences(related.recording, [row]).values()]
    elif source in CAPTURED_SOURCES:
        facts += _captured_facts(related, row)
    if counts := tokens_of(row):
        facts.append(Fact("tokens", (Label(counts),)))
    subject = [row.handle, *filter(None, (row[field] for field in _SUBJECT_FIELDS.get(source, ("peer",))))]
    noun = NOUNS.get(source.kind, source.singular)
    return Detail(
        title=(Label(f"{noun[0].upper()}{noun[1:]} ", Tone.STRONG), escaped(row.handle, Tone.ID)),
        caption=one_line(" · ".join(subject), 200),
        facts=tuple(facts),
        time_shares=time_shares(row) if source is DELEGATIONS else (),
        within=row[_CONTAINER_FIELDS[source]] if source in _CONTAINER_FIELDS else None,
    )


def content_of(related: RelatedRows, row: Row, *, with_original: bool = True) -> Iterator[Block]:
    """Yield a row's content. `with_original` adds, to a call that was rewritten, the reply that the peer sent."""
    if row.source is CALLS:
        yield from _call_content(related, row, with_original=with_original)
    elif row.source is EVENTS:
        if text := event_text(row):
            yield from (Heading("Text"), Paragraph.of(text))
        yield Heading("Body")
        yield from field_blocks(row, "body")
    elif row.source in (DELEGATIONS, TASKS):
        yield from _task_content(related, row)
    elif row.source in CAPTURED_SOURCES:
        exchange = related.recording.exchange(row)
        yield from captured_content(row, exchange)
        if with_original:
            yield from _originals(exchange)


def caller_detail(name: str, meaning: str, delegations: int) -> Detail:
    """Describe a caller that is not a peer, such as the client."""
    return _agent_detail(name, {"stands for": meaning, "sent": pluralize(delegations, "delegation")})


def server_detail(name: str, calls: list[Row]) -> Detail:
    """Describe a model, or a server that is not an agent."""
    counts = Counter(NOUNS[call.source.kind] for call in calls)
    facts = {
        "at": ", ".join(dict.fromkeys(server for call in calls if (server := server_of(call)) != name)),
        "received": ", ".join(pluralize(count, noun) for noun, count in counts.items()),
    }
    return _agent_detail(name, facts, "Model" if calls[0].source is MODEL_CALLS else "Server")


def peer_detail(name: str, card: Row | None, delegations: int) -> Detail:
    body = card["body"] if card else None
    skills = [string_at(skill, "name") or string_at(skill, "id") or "?" for skill in list_at(body, "skills")]
    facts = {
        "name": card["name"] if card else None,
        "version": string_at(body, "version"),
        "skills": ", ".join(skills),
        "signature": card["signature"] if card else None,
        "card": None if card else "not fetched in this run",
        "received": pluralize(delegations, "delegation"),
    }
    return _agent_detail(name, facts)


def _agent_detail(name: str, values: Mapping[str, str | None], noun: str = "Agent") -> Detail:
    facts = tuple(Fact(label, (Label(one_line(value, 500)),)) for label, value in values.items() if value)
    return Detail((Label(f"{noun} ", Tone.STRONG), escaped(name)), one_line(name, 200), facts)


@lru_cache(maxsize=256, typed=True)  # most facts, such as the peer and the method, are the same in row after row
def _fact(source: Source, name: str, value: Json) -> Fact:
    line: Line
    if name == "calls":
        line = joined(((Label(call, Tone.ID),) for call in value), Label(", "))
    elif name == "error" and source in CAPTURED_SOURCES:
        line = (Label(one_line(value, 500), Tone.BAD),)
    elif name == "at":
        line = (Label(iso_time(value)),)
    elif name in _NEVER_SHORTENED:
        line = (escaped(value),)
    else:
        line = value_line(source.fields[name], value)
    return Fact(_FACT_NAMES.get(name, name), line, name in _KEY_FIELDS)


def _captured_facts(related: RelatedRows, call: Row) -> list[Fact]:
    exchange = related.recording.exchange(call)
    facts = [] if call["error"] else [Fact("outcome", (captured_outcome(related.recording, call),), is_key=False)]
    notes = {"reason": exchange.reason, "rewritten": exchange.rewritten}
    return facts + [Fact(name, (escaped(note),)) for name, note in notes.items() if note]


def _outcome_fact(outcome: Label, facts: list[Fact]) -> list[Fact]:
    """Return the outcome as a fact, unless the state, the error or the ending says the same."""
    said = [label.text for fact in facts if fact.name in ("state", "error", "ended") for label in fact.value]
    return [] if outcome.text in said else [Fact("outcome", (outcome,), is_key=False)]


def _call_content(related: RelatedRows, call: Row, *, with_original: bool) -> Iterator[Block]:
    exchange = related.recording.exchange(call)
    yield from (Heading("Request"), HeaderList.of(exchange.request.headers))
    yield from field_blocks(call, "request")
    if exchange.reply:
        yield from (Heading("Reply"), HeaderList.of(exchange.reply.headers))
    has_events = False
    for event in related.events(call):
        has_events = True
        handle, kind = field_lines(event, "id", "kind")
        yield Paragraph(joined([handle, (Label(f"+{elapsed(event.began - call.began)}", Tone.FAINT),), kind]))
        yield from field_blocks(event, "body")
    frames = exchange.reply.frames if exchange.reply else ()
    if not has_events and any(frame.data for frame in frames):
        yield from field_blocks(call, "response")
    if any(frame.form is FrameKind.UNFINISHED for frame in frames):
        note = f"The stream ended in the middle of an event. `a2atap show {call['id']} --raw` has its bytes."
        yield Paragraph.of(note, Tone.WARNING)
    if with_original:
        yield from _originals(exchange)


def _originals(exchange: Exchange) -> Iterator[Block]:
    if exchange.original_request:
        yield Heading("Request as the client sent it, before it was edited")
        yield from raw_request(exchange.original_request)
    if exchange.original:
        yield Heading("Reply as the peer sent it")
        yield from raw_reply(exchange.original, exchange.at)


def _task_content(related: RelatedRows, row: Row) -> Iterator[Block]:
    """Yield the content of a delegation or a task."""
    calls, task = list(related.calls(row)), related.task(row)
    if messages := list(conversation(related, calls)):
        yield Heading("Conversation")
        yield from messages
    # If the peer used the task's id again, the task's artifacts belong to another delegation.
    is_own_task = row.source is TASKS or (task is not None and task["delegation"] == row["id"])
    artifacts = task["artifacts"] if task and is_own_task else []
    yield from artifact_sections(related, calls, artifacts)
    reply = row["reply"] if row.source is DELEGATIONS and not artifacts else None
    said = "".join(text for each in messages if each.sender == "peer" for text in (each.text, *each.others))
    # The conversation sets texts apart, and marks thoughts.
    if reply and _bare(escape_controls(reply)) not in _bare(said):
        yield from (Heading("Reply"), Paragraph.of(reply))
    if task:
        yield from (Heading("Timeline"), TableBlock.of(related.transitions(task), "at", "from", "to", "via", "call"))
    yield from _calls_section(calls)
    if row.source is DELEGATIONS:
        yield from _captured_section(related, related.captured_calls(row))


def _bare(text: str) -> str:
    return "".join(text.replace(THOUGHT_MARK, "").split())


def _captured_section(related: RelatedRows, calls: list[Row]) -> Iterator[Block]:
    """Yield a table of model, tool and HTTP calls, if there are any."""
    if calls:
        yield from (Heading("Model, tool and HTTP calls"), captured_table(related.recording, calls))


def _calls_section(calls: list[Row]) -> tuple[Block, ...]:
    return Heading("Calls"), TableBlock.of(calls, "id", "at", "method", "status", "error", "ended", "duration")
