"""The words for how two runs differ, and their differences set side by side."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from a2atap.query.sources import CALLS, DELEGATIONS, HTTP_CALLS, MODEL_CALLS, TOOL_CALLS
from a2atap.replay.captured.behaviour import HTTP_CALL, MCP_CALL, MODEL_CALL, TOOL_CALL
from a2atap.replay.diff import CassetteChange, CassetteDiff, check_comparable, compare
from a2atap.store.read.cassettes import as_cassette
from a2atap.store.read.recording import Recording
from a2atap.util.differences import Difference, shared_start
from a2atap.util.text import escape_controls, one_line, pluralize
from a2atap.viewmodel.labels import Label, Tone, quoted

MOST_UNVERIFIED = 10
_MOST_PATHS = 5
_MOST_CHANGES = 200
_MOST_DIFFERENCES = 30
_CONTEXT, _LONGEST_DIFFERENCE = 120, 1000
_TONES = {"added": Tone.GOOD, "gone": Tone.BAD, "changed": Tone.WARNING, "same": Tone.FAINT}
_SOURCES = {
    "delegation": DELEGATIONS,
    MODEL_CALL: MODEL_CALLS,
    TOOL_CALL: TOOL_CALLS,
    MCP_CALL: HTTP_CALLS,
    HTTP_CALL: HTTP_CALLS,
}


class Excerpt(NamedTuple):
    """One side's value, as JSON, cut where it starts and stops differing from the other side's."""

    before: str
    differing: str
    after: str


@dataclass(frozen=True)
class SideBySide:
    path: str
    sides: tuple[Excerpt | None, ...]
    """The old value and the new. None where there is no value at the path."""


@dataclass(frozen=True)
class Change:
    change: Label
    what: str
    peer: str
    text: str
    rows: tuple[str | None, ...]
    """Its id in the old run and in the new."""
    differences: tuple[SideBySide, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    verdict: Label
    notes: tuple[str, ...]
    changes: tuple[Change, ...]


def verdict(diff: CassetteDiff) -> Label:
    found = f"{pluralize(len(diff.drifts), 'difference')} in behaviour" if diff.drifts else "No difference in behaviour"
    text = f"{found}, as far as redaction shows." if diff.unverified else f"{found}."
    return Label(text, Tone.WARNING if diff.drifts else Tone.GOOD)


def subject(change: CassetteChange) -> str:
    """Return the words that go before the peer's name, such as "card of"."""
    return f"{change.kind} {'of' if change.kind.endswith('card') else 'to'}"


def unverified_note(diff: CassetteDiff) -> str | None:
    if not diff.unverified:
        return None
    noun = "delegation" if all(each.kind == "delegation" for each in diff.unverified) else "call"
    return f"{pluralize(len(diff.unverified), noun)} may differ in redacted content, which can't be compared."


def uncompared_note(diff: CassetteDiff) -> str | None:
    kinds = " and ".join(diff.uncompared)
    return f"Only one of the two runs captured {kinds} calls, so those were not compared." if kinds else None


def redacted_note(change: CassetteChange) -> str | None:
    if not (paths := [one_line(path, 200) for path in change.redacted[:_MOST_PATHS]]):
        return None
    more = f", and {len(change.redacted) - len(paths):,} more" if len(change.redacted) > len(paths) else ""
    return f"Redacted, so not fully compared: {', '.join(paths)}{more}"


def compare_runs(old: Recording, new: Recording) -> Comparison:
    """Compare as `a2atap diff` does. Raises BadInput if either run lost calls."""
    cassettes = as_cassette(old), as_cassette(new)
    for recording, cassette in zip((old, new), cassettes, strict=True):
        check_comparable(cassette, f"{recording.name}:{recording.runs[0].number}")
    diff = compare(*cassettes)
    live = [run.number for run in dict.fromkeys((*old.runs, *new.runs)) if run.is_live]
    notes = [
        *(f"Run {number} is still being recorded, so this is how far it had come." for number in live),
        unverified_note(diff),
        uncompared_note(diff),
        _left_out_note(diff.drifts, _MOST_CHANGES),
    ]
    shown = (*diff.drifts[:_MOST_CHANGES], *diff.unverified[:MOST_UNVERIFIED])
    return Comparison(verdict(diff), tuple(filter(None, notes)), tuple(_change(each, old, new) for each in shown))


def _left_out_note(found: Sequence[object], most: int) -> str | None:
    return f"These are the first {most} of {len(found):,}. `a2atap diff` lists all." if len(found) > most else None


def _change(change: CassetteChange, *recordings: Recording) -> Change:
    notes = redacted_note(change), _left_out_note(change.differences, _MOST_DIFFERENCES)
    return Change(
        Label(change.change, _TONES[change.change]),
        subject(change),
        one_line(change.peer, 200),
        quoted(change.text, 200),
        tuple(_row_id(recording, change, at) for recording, at in zip(recordings, change.began, strict=True)),
        tuple(map(_side_by_side, change.differences[:_MOST_DIFFERENCES])),
        tuple(filter(None, notes)),
    )


def _row_id(recording: Recording, change: CassetteChange, at: float | None) -> str | None:
    """Find a row by its start. The tool calls of a batch share one, and calls to two peers might."""
    if at is None:
        return None
    rows = recording.picked(_SOURCES.get(change.kind, CALLS), ("id", "_peer", "tool"), at=at)
    rows.sort(key=lambda row: (row.columns["_peer"] != change.peer, row.columns.get("tool") != change.text))
    return rows[0].handle if rows else None


def _side_by_side(difference: Difference) -> SideBySide:
    sides = difference.as_json()
    texts = [json.dumps(sides[side], ensure_ascii=False) if side in sides else "" for side in ("old", "new")]
    start = shared_start(*texts)
    shared_end = shared_start(*(text[start:][::-1] for text in texts))
    excerpts = (_excerpt(text, start, len(text) - shared_end) if text else None for text in texts)
    return SideBySide(escape_controls(difference.path), tuple(excerpts))


def _excerpt(text: str, start: int, end: int) -> Excerpt:
    before = f"…{text[start - _CONTEXT : start]}" if start > _CONTEXT else text[:start]
    pieces = before, _shortened(text[start:end], _LONGEST_DIFFERENCE), _shortened(text[end:], _CONTEXT)
    return Excerpt(*map(escape_controls, pieces))


def _shortened(text: str, length: int) -> str:
    return f"{text[:length]}…" if len(text) > length else text
