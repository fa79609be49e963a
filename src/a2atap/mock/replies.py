"""Parses scripted replies, for `mock --replies` and for the scripted agents of scenarios."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from a2atap.model.states import STATES
from a2atap.protocol.errors import ERRORS
from a2atap.query.eval.conditions import Condition
from a2atap.query.language.parser import quote
from a2atap.query.rows import Content, Row
from a2atap.query.sources import CALLS
from a2atap.rewrite.parser import RuleParser
from a2atap.util.base64 import from_base64
from a2atap.util.text import encodable
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Object

_KEYS = ("when", "text", "chunks", "data", "files", "state", "says", "duration", "ttl", "delegate", "message", "error")
_WITHOUT_A_TASK = {"message": ("when", "data", "files"), "error": ("when", "says")}
"""The keys that answer without a task, and the keys that go with each."""
_FILE_CONTENTS = ("text", "base64", "url")
_FILE_LABELS = {"name": "filename", "media_type": "mediaType"}
_FIELDS = ("text", "request", "headers", "task_id")
_REPLY_STATES = [state for state in STATES if state != "submitted"]


@dataclass(frozen=True)
class ScriptedReply:
    when: Condition | None = None
    chunks: tuple[str, ...] | None = None
    """The text of the artifact. None to echo the message, or to pass on the delegate's answer."""
    parts: tuple[Object, ...] = ()
    """The data and the files, which follow the text."""
    state: str = "completed"
    says: str = ""
    duration: float = 0
    ttl: float | None = None
    delegate: str = ""
    message: str = ""
    """The text of a direct message. Where the message continues a task, it is the artifact instead."""
    error: str = ""

    def matches(self, fields: Object) -> bool:
        return self.when is None or self.when.truth(Row(CALLS, fields, lambda _: Content(None))) is True


def read_replies_file(path: Path) -> tuple[ScriptedReply, ...]:
    """Reads the file of `mock --replies`: a list of replies, or a mapping with `replies` and `scripts`."""
    file = YamlFile(path)
    if isinstance(file.root, list):
        return read_replies(file, {"replies": file.root}, None)
    if not isinstance(file.root, dict):
        raise file.mistake("this file must have a list of replies, with a - before each.")
    file.check_keys(file.root, ("replies", "scripts"))
    return read_replies(file, file.root, None)


def read_replies(file: YamlFile, agent: Any, ids: list[str] | None) -> tuple[ScriptedReply, ...]:
    """`ids` are the agents to which a reply may delegate. None outside a scenario."""
    reader = RuleParser(ids or (), fields=_FIELDS)
    listed, scripts = file.sequence(agent, "replies"), file.mapping(agent, "scripts")
    replies = [_reply(file, file.mapping(listed, index), reader, ids) for index in range(len(listed))]
    for word in scripts:
        when = reader.condition(f"text matches {quote(f'(?i){re.escape(str(word))}')}")
        replies.append(ScriptedReply(when, (file.text(scripts, word),)))
    return tuple(replies)


def _reply(file: YamlFile, entry: Any, reader: RuleParser, ids: list[str] | None) -> ScriptedReply:
    _check_keys(file, entry, ids)
    condition = file.text(entry, "when", required="when" in entry)
    with file.at(entry, "when"):
        when = reader.condition(condition) if condition else None
    state, says = file.choice(entry, "state", _REPLY_STATES) or "completed", file.text(entry, "says")
    message = file.text(entry, "message", required="message" in entry)
    chunks = file.texts(entry, "chunks") or file.texts(entry, "text") or file.texts(entry, "message")
    if state != "completed" and "text" in entry and not says:  # the text is a status message, not an artifact
        says, chunks = "".join(chunks), []
    files = file.sequence(entry, "files")
    parts = [{"data": file.as_json(entry["data"])}] if "data" in entry else []
    parts += [_file_part(file, file.mapping(files, index)) for index in range(len(files))]
    echoes = state == "completed" and not (chunks or parts)
    return ScriptedReply(
        when,
        None if echoes else tuple(chunks),
        tuple(parts),
        state,
        says,
        file.seconds(entry, "duration") or 0,
        file.seconds(entry, "ttl"),
        file.choice(entry, "delegate", ids or ()),
        message,
        file.choice(entry, "error", [kind.name for kind in ERRORS], required="error" in entry),
    )


def _check_keys(file: YamlFile, entry: Any, ids: list[str] | None) -> None:
    file.check_keys(entry, _KEYS)
    if "text" in entry and "chunks" in entry:
        raise file.mistake("a reply has text or chunks, and not both.", entry, "chunks")
    if "delegate" in entry and ids is None:
        problem = "delegate names another agent of a scenario, and a mock has none. Use `a2atap run` for that."
        raise file.mistake(problem, entry, "delegate")
    for key, companions in _WITHOUT_A_TASK.items():
        if key in entry and (other := next((each for each in entry if each not in (key, *companions)), None)):
            raise file.mistake(f"{other} does not go with {key}, which makes no task.", entry, other)


def _file_part(file: YamlFile, entry: Any) -> Object:
    file.check_keys(entry, (*_FILE_CONTENTS, *_FILE_LABELS))
    if len(given := [key for key in _FILE_CONTENTS if key in entry]) != 1:
        raise file.mistake(f"a file has exactly one of {', '.join(_FILE_CONTENTS)}.", entry)
    key = given[0]
    written = file.text(entry, key, required=key == "url")
    labels = {field: value for label, field in _FILE_LABELS.items() if (value := file.text(entry, label))}
    if key == "url":
        return {"url": written, **labels}
    if (content := encodable(written).encode() if key == "text" else from_base64(written)) is None:
        raise file.mistake("this is not base64.", entry, key, in_value=True)
    return {"raw": base64.b64encode(content).decode(), **labels}
