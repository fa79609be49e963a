"""Redacts the secrets in a body or a stream event, and leaves the bytes around them unchanged."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from a2atap.http import sse
from a2atap.model.fingerprints import MIN_SECRET_LENGTH, is_distinctive, looks_generated
from a2atap.model.secret_values import looks_like_credential
from a2atap.model.traffic import Frame, FrameKind
from a2atap.redaction import unparsed
from a2atap.redaction.credentials import Credentials, without_scheme
from a2atap.redaction.files import FileRedactor
from a2atap.redaction.rules import Certainty, RedactionRules, field_certainty, holds_credentials, is_secret_field
from a2atap.redaction.scanner import has_sign
from a2atap.redaction.secret_registry import SecretRegistry, cover
from a2atap.util import jsontext
from a2atap.util.base64 import BYTES_KEYS
from a2atap.util.values import Json, Object, members, object_at, string_at

type Normalise = Callable[[Json], Json]
"""Converts a document to the normal (A2A 1.0) form, which a user's JSONPath is written against."""

_PUSH_CREDENTIALS = ("token", "credentials")
_PUSH_CONFIG_KEYS = {"id", "task_id", "tenant", "url", "authentication"}
_SECURITY_KEYS = ("securitySchemes", "securityRequirements", "security")
_FREE_FORM = ("data", "metadata")
_HEX = re.compile(r"[0-9a-f]+")
_FIELD_IN_BROKEN_JSON = re.compile(r"""(["']([\w-]{1,40})["']\s*:\s*["'])((?:[^"'\\]++|\\.)*+)""")


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _scheme_values(holder: Object, key: str) -> list[Json] | None:
    """Returns the schemes or scopes under a security key of a card or a skill, or None if it is laid out otherwise."""
    entries = holder[key] if isinstance(holder[key], list) else [holder[key]]
    if key == "securityRequirements":
        entries = [each["schemes"] if object_at(each).keys() == {"schemes"} else None for each in entries]
    if not (("skills" in holder or "tags" in holder) and all(isinstance(each, dict) for each in entries)):
        return None
    found = [member for each in entries for member in each.values()]
    return found if all(isinstance(member, dict | list) for member in found) else None


def _is_push_config(holder: Object) -> bool:
    """Whether one of the protocol's objects with a `url` is a push config, as against a card or a part of one."""
    return holder.keys() <= _PUSH_CONFIG_KEYS or "token" in holder or "taskId" in holder


class TextStream(NamedTuple):
    """Identifies a text that arrives in parts, such as an artifact's, and is searched as a whole."""

    name: str
    """The artifact's id, or the role of the messages' sender."""
    task: str | None = None
    is_file: bool = False
    is_unbroken: bool = False
    """True if each part goes on from the last, as a model's deltas do. A peer's next part may be a new sentence."""


ALL_ARTIFACTS = TextStream("")
"""The text of all of a reply's artifacts together, since some peers send each chunk as a new artifact."""


@dataclass(slots=True)
class ParsedBody:
    """A frame between the two passes of redaction, `BodyRedactor.parse` and `BodyRedactor.finish`."""

    frame: Frame
    text: str | None
    """The frame's payload, or None for an SSE block without data."""
    document: Json = None
    is_json: bool = False
    edited: bool = False
    text_parts: list[tuple[TextStream, Object]] = field(default_factory=list)
    files: list[tuple[Object, str, str, Object]] = field(default_factory=list)
    """For each file: the object and the key that hold its base64, its content as sent, and that as a text part."""
    deltas: Container[tuple[int, str]] = ()
    """For each piece of a model's running text, the id of the object that holds it, and its key."""


def set_member(body: ParsedBody, holder: Json, key: str | int, value: str) -> None:
    if holder[key] != value:
        holder[key], body.edited = value, True


def has_only_secrets(key: str, value: Object | list[Json]) -> bool:
    """Whether everything under `key` is secret. A card's `clientCredentials` isn't: it describes an OAuth flow."""
    is_flow = key != "credentials" and ("tokenUrl" in value or "token_url" in value)
    return holds_credentials(key) and not is_flow


def name_of(holder: Object, key: str, outer: str) -> str:
    """Returns the name to judge a string by: its key, unless the object around it names a credential."""
    label = string_at(holder, "name") or string_at(holder, "key") if key == "value" else None
    if label and field_certainty(label) >= Certainty.LIKELY and is_distinctive(holder[key]):
        return label  # {"name": "API_KEY", "value": …}
    is_unnamed = not field_certainty(key) and not key.lower().endswith("id")
    if is_unnamed and field_certainty(outer) >= Certainty.LIKELY and looks_like_credential(holder[key]):
        return outer  # {"api_keys": {"search": …}}
    return key


def read_frame(frame: Frame) -> ParsedBody:
    """Returns a frame with its payload, and with its document if the payload is JSON. Nothing is hidden yet."""
    payload = sse.data_of(frame.data) if frame.form is FrameKind.SSE else frame.data
    if payload is None:
        return ParsedBody(frame, None)
    text = as_text(payload)
    try:
        return ParsedBody(frame, text, jsontext.parse(text), is_json=True)
    except ValueError:
        return ParsedBody(frame, text)


class BodyRedactor:
    def __init__(self, rules: RedactionRules, registry: SecretRegistry, credentials: Credentials) -> None:
        self._rules = rules
        self._registry = registry
        self._credentials = credentials
        self._files = FileRedactor(registry, credentials)

    def is_plainly_clean(self, frame: Frame, *, is_continued: bool) -> bool:
        """A quick check, without parsing, that a frame has no secret and no text that ends in the start of one.

        `is_continued` means that a later frame may go on from this one's text.
        """
        text, registry = as_text(frame.data), self._registry  # `in` is much faster on a short str than on bytes
        if self._rules.paths or unparsed.may_have_file(text):
            return False
        if unparsed.may_have_credential(text) or registry.might_be_in(text):
            return False
        if registry.is_idle:
            return True
        if (parts := unparsed.text_parts(text)) is None or registry.open_length(text.rstrip("\r\n")):
            return False
        open_lengths = list(map(registry.open_length, parts))
        if open_lengths and not is_continued and open_lengths[-1] < MIN_SECRET_LENGTH:
            open_lengths.pop()  # nothing can follow the last part, and so few characters are not hidden
        return not any(open_lengths)

    def parse(self, frame: Frame, normalise: Normalise) -> ParsedBody:
        """The first pass: parses a frame, then hides and learns the values whose place shows them to be secrets."""
        body = read_frame(frame)
        if (text := body.text) is None:
            return body
        if not body.is_json:
            return ParsedBody(frame, self._hide_in_broken_json(text))
        if self._rules.paths:
            self._hide_selected(body, normalise(body.document))
        root = [body.document]  # which may itself be a string
        self._visit(body, root, None, free_form=False)
        [body.document] = root
        return body

    def finish(self, body: ParsedBody) -> Frame:
        """The second pass: hides known secrets wherever they occur, and returns the redacted frame."""
        frame, text = body.frame, body.text
        if text is not None:
            text = self._finish_json(body, text) if body.is_json else self._mask_non_json(text)
        if text is None or (body.is_json and text == body.text):
            data = frame.data
        else:
            data = sse.with_data(frame.data, as_bytes(text)) if frame.form is FrameKind.SSE else as_bytes(text)
        if frame.form is FrameKind.SSE and sse.other_lines(data):
            data = sse.map_other_lines(
                data, lambda line: as_bytes(self._registry.mask(self._credentials.in_text(as_text(line))))
            )
        return frame if data == frame.data else replace(frame, data=data)

    def _finish_json(self, body: ParsedBody, text: str) -> str:
        for holder, key, sent, decoded in body.files:
            if (content := self._files.finish(sent, decoded)) is not None:
                holder[key], body.edited = content, True
        if body.edited:
            text = jsontext.splice(text, body.document)
        return jsontext.map_strings(text, self._mask_string) if self._registry.might_be_escaped_in(text) else text

    def _mask_string(self, value: str) -> str:
        return self._registry.mask(value)

    def _mask_non_json(self, text: str) -> str:
        if self._registry.is_idle:
            return text
        if "\\" in text:
            text = jsontext.map_strings(text, self._mask_string)
        spans = self._registry.spans(text, unfinished_too=True)
        if "\0" in text:  # UTF-16 or UTF-32
            narrow = cover(text, spans).replace("\0", "")
            if self._registry.spans(narrow):
                return cover(narrow, self._registry.spans(narrow, unfinished_too=True))
        return cover(text, spans)

    def _hide_in_broken_json(self, text: str) -> str:
        if self._rules.paths and "{" in text:  # no path can be followed, so any of it could be the secret
            return self._registry.hide(text, search=False, opaque=True)
        narrow = text.replace("\0", "")  # UTF-16 or UTF-32
        hidden = self._hide_by_pattern(narrow, _PUSH_CREDENTIALS)
        if "\\" in hidden:
            hidden = jsontext.map_strings(hidden, self._credentials.in_text)
        hidden = self._credentials.in_text(hidden)
        return text if hidden == narrow else hidden

    def _hide_by_pattern(self, text: str, more_keys: tuple[str, ...] = ()) -> str:
        def hide(match: re.Match[str]) -> str:
            if match[2] in more_keys or is_secret_field(match[2], match[3]):
                return match[1] + self._credentials.in_value(match[3], search=looks_generated(match[3]))
            return match[0]

        return _FIELD_IN_BROKEN_JSON.sub(hide, text)

    def _visit(
        self,
        body: ParsedBody,
        node: Json,
        task: str | None,
        *,
        free_form: bool,
        is_part: bool = False,
        outer: str = "",
    ) -> None:
        """Walks a JSON value, hides the secrets in it, and collects its text parts and files.

        `free_form` is true inside `data` and `metadata`, where the keys are the user's and not the protocol's. `outer`
        is the key that holds `node`.
        """
        if isinstance(node, list):
            for index, item in enumerate(node):
                if isinstance(item, str):
                    set_member(body, node, index, self._hide_inside(item))
                else:
                    self._visit(body, item, task, free_form=free_form, is_part=is_part)
        if not isinstance(node, dict):
            return
        task = string_at(node, "taskId") or task
        for key, value in node.items():
            if type(value) is str and not (free_form or field_certainty(key) or has_sign(value)):
                continue  # as for most of the protocol's own fields
            if key in _SECURITY_KEYS and not free_form and (named := _scheme_values(node, key)):
                # A card may call a scheme "token", and neither that nor its scopes are secrets.
                self._visit(body, named, task, free_form=False)
            elif key in _PUSH_CREDENTIALS and not free_form:  # the protocol has these only in a push config
                self._hide_all(body, node, key, search=lambda _: True)
            elif isinstance(value, dict | list) and has_only_secrets(key, value):
                self._hide_all(body, node, key, search=looks_like_credential)
            elif field_certainty(key) is Certainty.SURE and not isinstance(value, dict):
                self._hide_all(body, node, key, search=looks_generated)
            elif key == "url" and isinstance(value, str) and not (free_form or is_part) and _is_push_config(node):
                set_member(body, node, key, self._credentials.in_webhook(value))
            elif isinstance(value, str):
                # A part's text and bytes are scanned later, joined with those of the other parts.
                if not (is_part and (key == "text" or (key in BYTES_KEYS and ":" not in value))):
                    name = name_of(node, key, outer) if free_form and (outer or key == "value") else key
                    set_member(body, node, key, self._hide_string(name, value, is_address=not (free_form or is_part)))
            elif isinstance(value, dict | list):
                has_parts = key in ("parts", "content") and isinstance(value, list) and not free_form
                if isinstance(value, list) and field_certainty(key):
                    for index, item in enumerate(value):
                        if isinstance(item, str):
                            set_member(body, value, index, self._hide_string(key, item, is_address=False))
                is_inner_part = has_parts or (is_part and key == "file")
                is_free_form = free_form or key in _FREE_FORM
                self._visit(body, value, task, free_form=is_free_form, is_part=is_inner_part, outer=key)
                if has_parts:
                    self._collect_parts(body, node, list(value), task)
        if free_form and any("@" in key or "=" in key for key in node):
            self._hide_in_keys(body, node)

    def _hide_in_keys(self, body: ParsedBody, node: Object) -> None:
        renamed = {self._credentials.in_text(key): value for key, value in node.items()}
        if list(renamed) != list(node):
            node.clear()
            node.update(renamed)
            body.edited = True

    def _hide_all(self, body: ParsedBody, holder: Json, key: str, *, search: Callable[[str], bool]) -> None:
        """Hides every string under a key. Numbers are hidden too if the key is a password's or holds a container."""
        is_password = key.lower().endswith(("password", "passwd")) and holder[key] not in (0, 1)  # as in has_password
        hides_numbers = is_password or isinstance(holder[key], dict | list)
        for container, name, value in [(holder, key, holder[key]), *members(holder[key])]:
            if isinstance(value, str):
                self._credentials.spans(value)  # learns the password in a DSN
                is_named = isinstance(name, str) and is_secret_field(name, value) and looks_generated(value)
                set_member(body, container, name, self._credentials.in_value(value, search=is_named or search(value)))
            elif type(value) in (int, float) and hides_numbers:
                set_member(body, container, name, self._registry.hide(str(value), search=False))

    def _hide_string(self, key: str, value: str, *, is_address: bool) -> str:
        """Redacts one string field. `is_address` means that a URL here is a card's, not content."""
        if field_certainty(key) and is_secret_field(key, without_scheme(value)):
            # Under a name such as session_key, a hex string may well be the id of a task or a context too.
            is_maybe_id = field_certainty(key) is Certainty.AMBIGUOUS and _HEX.fullmatch(value)
            return self._credentials.in_value(value, search=not is_maybe_id)
        if is_address and key.endswith(("url", "Url")):
            value = self._credentials.in_url(value)
            if not value.startswith("{"):
                return self._credentials.in_text(value, is_address=True)
        return self._hide_inside(value)

    def _hide_inside(self, value: str) -> str:
        if value.startswith("{"):  # some frameworks put JSON into strings
            value = self._hide_by_pattern(value)
        return self._credentials.in_text(value)

    def _collect_parts(self, body: ParsedBody, holder: Object, parts: list[Json], task: str | None) -> None:
        name = string_at(holder, "artifactId") or string_at(holder, "role") or "unnamed"
        streams = [TextStream(name, task)]
        if "role" not in holder:
            streams.append(ALL_ARTIFACTS)
        for part in parts:
            if string_at(part, "text"):
                body.text_parts += [(stream, part) for stream in streams]
            file = object_at(part, "file") or object_at(part)
            for key in BYTES_KEYS:
                if (encoded := string_at(file, key)) and (decoded := self._files.read(encoded)):
                    body.files.append((file, key, decoded["text"], decoded))
                    body.text_parts.append((TextStream(name, task, is_file=True), decoded))

    def _hide_selected(self, body: ParsedBody, normal: Json) -> None:
        """Hides what the user's JSONPaths select, also in a message that a reply echoes."""
        echoes = [
            {"message": member} for _, _, member in members(normal) if isinstance(member, dict) and "role" in member
        ]
        texts: set[int] = set()
        numbers: set[tuple[str | int, float]] = set()
        for path in self._rules.paths:
            for root in (normal, body.document, *echoes):
                for key, selected in path.select_members(root):
                    for _, leaf_key, leaf in members({key: selected}):
                        if isinstance(leaf, str):
                            texts.add(id(leaf))  # the normal form has the document's own strings, under other keys
                        elif type(leaf) in (int, float):
                            numbers.add((leaf_key, leaf))
        for holder, key, leaf in members(body.document):
            if id(leaf) in texts or (type(leaf) in (int, float) and (key, leaf) in numbers):
                holder[key], body.edited = self._registry.hide(str(leaf), opaque=True), True
