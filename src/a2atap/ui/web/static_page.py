"""Builds the self-contained HTML report. Traffic is embedded as JSON, which the page's script shows only as text."""

import base64
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from pathlib import PurePath

from a2atap.query.rows import STRETCHES, Row
from a2atap.query.sources import CALLS, CARDS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.text import escape_controls, one_line, pluralize
from a2atap.util.values import Object
from a2atap.viewmodel.details import DetailModels
from a2atap.viewmodel.failures import LastCall, delegation_failure, note_call
from a2atap.viewmodel.sequence import Arrow, CallerNames, arrows

_SCRIPTS = ("dom.js", "detail.js", "graph.js", "waterfall.js", "sequence.js", "main.js")


def page(recording: Recording) -> Iterator[str]:
    folder = files(__package__) / "assets"
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    parts = {
        "STYLE": (folder / "page.css").read_text("utf-8"),
        "SCRIPT": script,
        "HASH": base64.b64encode(sha256(script.encode()).digest()).decode(),
        "DATA": json.dumps(_PageData(recording).data(), separators=(",", ":")).replace("<", r"\u003c"),
    }
    template = (folder / "page.html").read_text("utf-8")
    yield re.sub(r"@(STYLE|SCRIPT|HASH|DATA)@", lambda match: parts[match[1]], template)


class _PageData:
    """The page's data. Agents are referred to by index, so no name is ever a key. Times start at a run's first call."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._calls, self._delegations = list(recording.rows(CALLS)), list(recording.rows(DELEGATIONS))
        self._arrows = arrows(recording)
        self._callers = CallerNames(recording)
        names = [name for arrow in self._arrows for name in (arrow.sender, arrow.receiver)]
        names += [name for call in self._calls for name in (self._callers.client, call["peer"])]
        self._agents = {name: index for index, name in enumerate(dict.fromkeys(names))}
        self._starts = {call["run"]: call.began for call in reversed(self._calls)}
        self._last_calls: dict[int, LastCall] = {}
        for call in self._calls:
            note_call(self._last_calls, call)

    def data(self) -> Object:
        runs = self._recording.runs
        bars = [self._bar(row) for row in self._delegations]
        summary = [
            f"run {runs[0].number}" if len(runs) == 1 else pluralize(len(runs), "run"),
            *dict.fromkeys(run.status for run in runs if run.status != "finished"),
            pluralize(len(bars), "delegation"),
            pluralize(len(self._calls), "call"),
        ]
        return {
            "title": escape_controls(PurePath(self._recording.name).name),
            "summary": " · ".join(summary),
            "manyRuns": len(runs) > 1,
            "agents": [one_line(name) for name in self._agents],
            "delegations": bars,
            "arrows": [self._step(arrow) for arrow in self._arrows],
            "details": self._details(bars),
        }

    def _bar(self, row: Row) -> Object:
        start = self._starts[row["run"]]
        failure = delegation_failure(row, self._last_calls[row.number].failure)
        return {field: row[field] for field in ("id", "run", "parent", "duration")} | {
            "caller": self._agents[self._callers.of(row)],
            "peer": self._agents[row["peer"]],
            "text": one_line(row["text"] or "", 120),
            "outcome": one_line(failure or row["state"] or ("answered" if row.ended else "unanswered"), 40),
            "failed": bool(failure),
            "at": round(row.began - start, 6),
            "stretches": [
                (round(began - start, 6), round(ended - start, 6), cause)
                for began, ended, cause in row.content(STRETCHES).value
            ],
        }

    def _step(self, arrow: Arrow) -> Object:
        return {
            "at": round(arrow.at - self._starts[arrow.call["run"]], 6),
            "run": arrow.call["run"],
            "from": self._agents[arrow.sender],
            "to": self._agents[arrow.receiver],
            "label": arrow.label,
            "kind": arrow.kind,
            "detail": (arrow.event or arrow.call)["id"],
            "delegation": arrow.call["delegation"],
        }

    def _details(self, bars: list[Object]) -> Object:
        """Build the detail panel's models, the most important first, since they share one size limit."""
        models, cards = DetailModels(), {row["peer"]: row for row in self._recording.rows(CARDS)}
        received = Counter(row["peer"] for row in self._delegations)
        delegation_calls: defaultdict[str, list[str]] = defaultdict(list)
        other_calls: defaultdict[str, list[str]] = defaultdict(list)
        for call in self._calls:
            (delegation_calls[call["delegation"]] if call["delegation"] else other_calls[call["peer"]]).append(
                call["id"]
            )
        sent = Counter(map(self._callers.of, self._delegations))
        meanings = {
            self._callers.client: "whoever made the calls that came from no peer",
            self._callers.unknown: "the client or a peer that was at work: the tap could not tell which",
        }
        details = {
            f"a{index}": models.caller(name, meanings[name], sent[name])
            if name in meanings
            else models.agent(name, cards.get(name), received[name], other_calls[name])
            for index, name in enumerate(self._agents)
        }
        for row, bar in zip(self._delegations, bars, strict=True):
            details[row["id"]] = models.delegation(row, bar["outcome"], delegation_calls[row["id"]])
        details |= {call["id"]: models.call(call) for call in self._calls}
        return details | {arrow.event["id"]: models.event(arrow.event) for arrow in self._arrows if arrow.event}
