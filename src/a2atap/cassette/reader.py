"""Reads a cassette, and rejects one that is damaged or cut short."""

import re
import shlex
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from a2atap.cassette import A2A_ONLY_FORMAT, FORMAT
from a2atap.cassette.schema import CallLine, Closing, EndLine, EventLine, Opening, ReplyLine
from a2atap.model.cassettes import Cassette
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import (
    NO_PARENT,
    CallKind,
    EndReason,
    Exchange,
    Frame,
    FrameKind,
    ParentLink,
    Peer,
    RecordedResponse,
    Request,
)
from a2atap.redaction.rules import RedactionRules
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.files import is_sqlite, read_text
from a2atap.util.limits import CASSETTE_BYTES, JSON_DEPTH
from a2atap.util.urls import Origin
from a2atap.util.userfiles.jsonfile import cause_of
from a2atap.util.values import Json, get_in

_KINDS: dict[str, type[BaseModel]] = {"call": CallLine, "reply": ReplyLine, "event": EventLine, "end": EndLine}
_FIX = "Restore it from version control, or record it again."


def read_cassette(path: Path) -> Cassette:
    """Raises `BadInput`, with the line number and a fix, if the file is not a valid cassette."""
    if is_sqlite(path):
        export = f"a2atap export --db {shlex.quote(str(path))} -o run.jsonl"
        raise BadInput(f"{path} is a recording, not a cassette.\nTo make a cassette of its latest run, use `{export}`.")
    lines = _numbered(read_text(path, CASSETTE_BYTES))
    number, reader = 1, None
    try:
        for number, line in lines:  # noqa: B007 (the error below names it)
            if reader is None:
                reader = _Reader(str(path), line)
            else:
                reader.add_line(_parse(line))
        if reader is None:
            raise ValueError("it is empty")
        return reader.finish()
    except ValidationError as error:
        first = error.errors()[0]
        pieces = filter(None, (".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")))
        raise BadInput(f"{path}:{number}: {': '.join(pieces)}.\n{_FIX}") from None
    except ValueError as error:
        raise BadInput(f"{path}:{number}: {error}.\n{_FIX}") from None
    except BadInput as error:
        raise BadInput(f"{path}:{number}: {error}") from None


def _numbered(text: str) -> Iterator[tuple[int, str]]:
    """Yields each non-blank line with its number. A list of them could be many times the size of the file."""
    number, counted = 1, 0
    for found in re.finditer(r"\S.*", text):
        number, counted = number + text.count("\n", counted, found.start()), found.end()
        yield number, found[0]


def _parse(line: str) -> Json:
    if line.rstrip() in ("{", "[") or line.startswith("[{"):
        raise BadInput("it has been reformatted, and a cassette has one JSON object on each line.\n" + _FIX)
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        raise ValueError("it has a merge conflict")
    if line.startswith("version https://git-lfs"):
        raise BadInput("this is only a Git LFS pointer.\nFetch the cassette with `git lfs pull`.")
    try:
        return jsontext.parse(line, depth=JSON_DEPTH + 1)
    except ValueError as error:
        place = f" at column {error.colno}" if hasattr(error, "colno") else ""
        raise ValueError(f"the line is cut short or is not JSON ({cause_of(error)}{place})") from None


class _Reader:
    """Builds a cassette line by line. Raises `ValueError` for a line that is invalid or out of place."""

    def __init__(self, name: str, first_line: str) -> None:
        opening = _parse(first_line)
        if get_in(opening, "a2atap") != "cassette":
            raise BadInput("this is not an a2atap cassette.\nMake one with `a2atap record --cassette FILE`.")
        if type(version := opening.get("format")) is int and version > FORMAT:
            raise BadInput(
                f"it has format {version}, and this a2atap reads up to {FORMAT}.\nUpgrade a2atap to open it."
            )
        header = Opening.model_validate(opening)
        RedactionRules.parse(header.redact)
        peers = tuple(Peer(name, _checked_url(url)) for name, url in header.peers.items())
        rules = tuple(header.redact), tuple(header.secret_env)
        capture = tuple(map(CallKind, header.capture))
        if capture and header.format <= A2A_ONLY_FORMAT:
            raise ValueError(f"a cassette of format {header.format} has no `capture`")
        setup = RunConfig(
            "cassette", peers, *rules, header.mode, header.redaction_version, capture, tuple(header.masks)
        )
        self._cassette = Cassette(name, setup, _start_time(header.recorded), [], not header.incomplete)
        self._open: tuple[int, Exchange] | None = None
        self._positions: dict[int, int] = {}
        self._is_closed = False

    def add_line(self, fields: Json) -> None:
        if self._is_closed:
            raise ValueError("there is more after the closing line")
        kinds = [kind for key, kind in _KINDS.items() if get_in(fields, key) is not None]
        if not kinds and get_in(fields, "a2atap") != "end":
            raise ValueError("the line is no call, reply, event or end")
        match line := (kinds[0] if kinds else Closing).model_validate(fields):
            case CallLine():
                self._begin(line)
            case ReplyLine():
                exchange = self._open_exchange(line.reply)
                if exchange.reply:
                    raise ValueError(f"call {line.reply} has a reply already")
                exchange.reply = RecordedResponse(exchange.at + line.after, line.status, line.pairs)
            case EventLine():
                exchange = self._open_exchange(line.event)
                if not exchange.reply:
                    raise ValueError(f"the reply line of call {line.event} is missing before this")
                exchange.reply.frames.append(_frame(exchange.at + line.after, line))
            case EndLine():
                self._end(line)
            case Closing():
                self._expect_no_open_call()
                if line.calls != (found := len(self._cassette.exchanges) + len(self._cassette.captured)):
                    raise ValueError(f"it should have {line.calls} calls, but has {found}")
                self._is_closed = True

    def finish(self) -> Cassette:
        if not self._is_closed:
            raise ValueError("it is cut short here: the closing line is missing")
        return self._cassette

    def _begin(self, line: CallLine) -> None:
        self._expect_no_open_call()
        kind, setup = CallKind(line.kind or CallKind.A2A), self._cassette.setup
        if kind is CallKind.A2A:
            if line.peer not in (peer.name for peer in setup.peers):
                raise ValueError(f"the peer {line.peer} is not among those in the first line")
            self._positions[line.call] = len(self._cassette.exchanges) + 1  # they differ once a call has been removed
        elif kind not in setup.capture:
            raise ValueError(f"the kind {kind} is not among those that the first line has under `capture`")
        request = Request(line.verb, _checked_url(line.url), line.pairs, line.content(), line.truncated, line.push)
        self._open = (
            line.call,
            Exchange(line.peer, self._cassette.at + line.at, request, kind=kind, is_reaction=line.reaction),
        )
        if cause := line.cause:
            self._open[1].cause = ParentLink(self._positions.get(cause.call, NO_PARENT), cause.link, cause.caller)

    def _end(self, line: EndLine) -> None:
        exchange = self._open_exchange(line.end)
        if line.events != (found := len(exchange.reply.frames) if exchange.reply else 0):
            raise ValueError(f"call {line.end} should have {line.events} events, but has {found}")
        if line.ended == "ok" and not exchange.reply:
            raise ValueError(f"the reply line of call {line.end} is missing")
        exchange.ended, exchange.ended_at = EndReason(line.ended), exchange.at + line.after
        exchange.reason = line.reason
        (self._cassette.exchanges if exchange.kind is CallKind.A2A else self._cassette.captured).append(exchange)
        self._open = None

    def _open_exchange(self, number: int) -> Exchange:
        if self._open is None or self._open[0] != number:
            raise ValueError(f"the line belongs to call {number}, which does not begin before it")
        return self._open[1]

    def _expect_no_open_call(self) -> None:
        if self._open:
            raise ValueError(f"the end line of call {self._open[0]} is missing before this")


def _start_time(written: str) -> float:
    """Parses the recording's start time. The year is limited so that every platform can format the run's times."""
    start = datetime.fromisoformat(written)
    if not 1970 <= start.year < 2900:
        raise ValueError(f"it can't have been recorded in the year {start.year}")
    return start.timestamp()


def _checked_url(url: str) -> str:
    if Origin.of(url) is None:
        raise ValueError(f"{url} is not an http or https URL")
    return url


def _frame(at: float, line: EventLine) -> Frame:
    if line.sse is None:
        return Frame(at, line.content(), FrameKind[line.form.upper()])
    before, _, after = line.sse.encode().rpartition(b"{}")
    return Frame(at, before + line.content() + after, FrameKind.SSE)
