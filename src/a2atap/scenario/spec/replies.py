"""Parses the `replies` and `scripts` of a scripted agent."""

import re
from dataclasses import dataclass
from typing import Any

from a2atap.model.states import STATES
from a2atap.query.eval.conditions import Condition
from a2atap.query.language.parser import quote
from a2atap.query.rows import Content, Row
from a2atap.query.sources import CALLS
from a2atap.rewrite.parser import RuleParser
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json, Object

_KEYS = ("when", "text", "chunks", "data", "state", "says", "duration", "ttl", "delegate")
_FIELDS = ("text", "request", "headers", "task_id")
_REPLY_STATES = [state for state in STATES if state != "submitted"]


@dataclass(frozen=True)
class ScriptedReply:
    when: Condition | None = None
    chunks: tuple[str, ...] | None = None
    """The text of the artifact. None to echo the message, or to pass on the delegate's answer."""
    data: tuple[Json, ...] = ()
    state: str = "completed"
    says: str = ""
    duration: float = 0
    ttl: float | None = None
    delegate: str = ""

    def matches(self, fields: Object) -> bool:
        return self.when is None or self.when.truth(Row(CALLS, fields, lambda _: Content(None))) is True


def read_replies(file: YamlFile, agent: Any, ids: list[str]) -> tuple[ScriptedReply, ...]:
    reader = RuleParser(ids, fields=_FIELDS)
    listed, scripts = file.sequence(agent, "replies"), file.mapping(agent, "scripts")
    replies = [_reply(file, file.mapping(listed, index), reader, ids) for index in range(len(listed))]
    for word in scripts:
        when = reader.condition(f"text matches {quote(f'(?i){re.escape(str(word))}')}")
        replies.append(ScriptedReply(when, (file.text(scripts, word),)))
    return tuple(replies)


def _reply(file: YamlFile, entry: Any, reader: RuleParser, ids: list[str]) -> ScriptedReply:
    file.check_keys(entry, _KEYS)
    if "text" in entry and "chunks" in entry:
        raise file.mistake("a reply has text or chunks, and not both.", entry, "chunks")
    with file.at(entry, "when"):
        when = reader.condition(file.text(entry, "when")) if "when" in entry else None
    state, says = file.choice(entry, "state", _REPLY_STATES) or "completed", file.text(entry, "says")
    chunks = file.texts(entry, "chunks") or file.texts(entry, "text")
    if state != "completed" and "text" in entry and not says:  # the text is a status message, not an artifact
        says, chunks = "".join(chunks), []
    echoes = state == "completed" and not (chunks or "data" in entry)
    return ScriptedReply(
        when,
        None if echoes else tuple(chunks),
        (file.as_json(entry["data"]),) if "data" in entry else (),
        state,
        says,
        file.seconds(entry, "duration") or 0,
        file.seconds(entry, "ttl"),
        file.choice(entry, "delegate", ids),
    )
