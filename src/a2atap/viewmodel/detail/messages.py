"""The traffic behind a row: its HTTP messages, the timing of its events, and the replies that were rewritten."""

from collections.abc import Iterator
from itertools import islice, pairwise

from a2atap.http.framing import payload_of
from a2atap.model.traffic import Exchange, FrameKind, RecordedResponse, Request, header
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.query.rows import Row
from a2atap.query.sources import CAPTURED_SOURCES
from a2atap.util import jsontext
from a2atap.util.text import elapsed, one_line
from a2atap.viewmodel.blocks import Block, HeaderList, Heading, JsonBlock, Paragraph
from a2atap.viewmodel.labels import Label, Tone, field_line, field_lines, joined
from a2atap.viewmodel.related import RelatedRows

_MAX_EVENTS = 300


def raw_messages(related: RelatedRows, row: Row) -> Iterator[Block]:
    """Yield the requests and replies of a row's calls, as they crossed the wire."""
    for call in related.calls(row):
        exchange = related.recording.exchange(call)
        for title, request in (
            ("request", exchange.request),
            ("request as the client sent it", exchange.original_request),
        ):
            if request:
                yield Heading(f"{call['id']} {title}")
                yield from raw_request(request)
        for title, reply in (("reply", exchange.reply), ("reply as the peer sent it", exchange.original)):
            if reply:
                yield Heading(f"{call['id']} {title}")
                yield from raw_reply(reply, exchange.at)


def raw_request(request: Request) -> Iterator[Block]:
    yield Paragraph.of(f"{request.verb} {request.url}", Tone.STRONG)
    yield HeaderList.of(request.headers)
    if request.body:
        yield _as_text(request.body)
    if request.truncated:
        yield Paragraph.of("(the rest was not kept)", Tone.WARNING)


def raw_reply(reply: RecordedResponse, began: float) -> Iterator[Block]:
    """Yield a reply as it crossed the wire, with the time from `began` to each of its events."""
    yield Paragraph.of(f"HTTP {reply.status}", Tone.STRONG)
    yield HeaderList.of(reply.headers)
    for frame in reply.frames:
        if frame.form is not FrameKind.BODY:
            yield Paragraph.of(f"+{elapsed(frame.at - began)}{frame_label(reply, frame.form)}", Tone.FAINT)
        if frame.data:
            yield _as_text(frame.data)


def frame_label(reply: RecordedResponse, form: FrameKind) -> str:
    if form is not FrameKind.MESSAGE:
        return "" if form is FrameKind.SSE else f" ({form.name.lower()})"
    if says_grpc(reply.headers):
        return " (protobuf, as JSON)"
    return " (AWS event, as JSON)" if "amazon.eventstream" in header(reply.headers, "content-type") else ""


def reply_payloads(reply: RecordedResponse | None) -> Iterator[Block]:
    """Yield a reply's status and payloads without their framing, for comparing it with its rewritten form."""
    yield Paragraph.of(f"HTTP {reply.status}" if reply else "nothing", Tone.STRONG)
    for payload in filter(None, map(payload_of, reply.frames if reply else ())):
        yield payload_block(payload)


def payload_block(payload: bytes) -> Block:
    try:
        return JsonBlock.of(jsontext.parse(payload))
    except ValueError:
        return _as_text(payload)


def event_log(related: RelatedRows, row: Row) -> Iterator[Block]:
    """Yield a line for each of a row's calls, and under it a line for each event, with the time since the last."""
    if row.source in CAPTURED_SOURCES:
        yield from _frame_log(related.recording.exchange(row), row.handle)
        return
    for call in related.calls(row):
        yield Paragraph(joined(field_lines(call, "id", "method", "at", "ended")))
        events = related.events(call)
        for earlier, event in pairwise([call, *islice(events, _MAX_EVENTS)]):
            gap = Label(f"  {'+' + elapsed(event.began - earlier.began):>8}", Tone.FAINT)
            head = (gap,), (Label(f"{event['id']:<4}", Tone.ID),), (Label(f"{event['kind']:<8}"),)
            yield Paragraph(joined([*head, *(field_line(event, name) for name in ("state", "text") if event[name])]))
        if next(events, None):
            yield Paragraph.of(f"  … `a2atap show {call['id']}` has the rest.", Tone.WARNING)


def _frame_log(exchange: Exchange, handle: str) -> Iterator[Block]:
    frames = [frame for frame in exchange.reply.frames if payload_of(frame)] if exchange.reply else []
    for earlier, frame in zip([exchange.at, *(frame.at for frame in frames)], frames[:_MAX_EVENTS], strict=False):
        text = one_line((payload_of(frame) or b"").decode("utf-8", "backslashreplace"), 400)
        yield Paragraph((Label(f"{'+' + elapsed(frame.at - earlier):>8}  ", Tone.FAINT), Label(text)))
    if len(frames) > _MAX_EVENTS:
        yield Paragraph.of(f"  … `a2atap show {handle} --raw` has the rest.", Tone.WARNING)


def _as_text(data: bytes) -> Paragraph:
    return Paragraph.of(data.decode("utf-8", "backslashreplace").removesuffix("\n"))
