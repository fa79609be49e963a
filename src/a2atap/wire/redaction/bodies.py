"""Secrets in a body or a stream event. The bytes around them stay as they were."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from a2atap.model.fingerprints import MIN_SECRET_LENGTH
from a2atap.model.traffic import Form, Frame
from a2atap.model.values import Json, Object, members, string_at
from a2atap.wire import jsontext, sse
from a2atap.wire.binary import BYTES_KEYS, from_base64
from a2atap.wire.redaction.credentials import Credentials
from a2atap.wire.redaction.rules import Rules, is_credential_field
from a2atap.wire.redaction.vault import Vault, cover, looks_generated

type Normalise = Callable[[Json], Json]
"""Gives the normal form of a document, which is what a user's JSONPath is written against."""

# A body with none of these has no credential field, no URL with a credential in it, and no escape that spells either.
_HINTS = (b"token", b"credential", b"passw", b"secret", b"key", b"authorization", b"=", b"@", b"\\u")
_PUSH_CREDENTIALS = ("token", "credentials")
_FREE_FORM = ("data", "metadata")
_URL_KEYS = ("url", "uri", "fileWithUri")
_FIELD_IN_BROKEN_JSON = re.compile(r"""(["']([\w-]{1,20})["']\s*:\s*["'])((?:[^"'\\]++|\\.)*+)""")


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


@dataclass(slots=True)
class Draft:
    """A frame part-way through redaction."""

    frame: Frame
    text: str | None
    """Its payload. None for a block without data."""
    document: Json = None
    is_json: bool = False
    edited: bool = False
    text_parts: list[tuple[str, Object]] = field(default_factory=list)
    """Each with the artifact or the speaker whose running text it continues."""


class Bodies:
    def __init__(self, rules: Rules, vault: Vault, credentials: Credentials) -> None:
        self._rules = rules
        self._vault = vault
        self._credentials = credentials

    def is_plainly_clean(self, frame: Frame) -> bool:
        if not self._vault.is_idle or self._rules.paths:
            return False
        lowered = frame.data.lower()
        return not any(hint in lowered for hint in _HINTS)

    def draft(self, frame: Frame, normalise: Normalise) -> Draft:
        """Hides what is a secret by its place, and learns it."""
        payload = sse.data_of(frame.data) if frame.form is Form.SSE else frame.data
        if payload is None:
            return Draft(frame, None)
        text = _decode(payload)
        try:
            draft = Draft(frame, text, jsontext.parse(text), is_json=True)
        except ValueError:
            return Draft(frame, self._hide_in_broken_json(text))
        if self._rules.paths:
            self._hide_selected(draft, normalise(draft.document))
        self._visit(draft, draft.document, free_form=False)
        return draft

    def finish(self, draft: Draft) -> Frame:
        """Hides what is a secret by its value."""
        frame, text = draft.frame, draft.text
        if text is not None:
            text = self._finish_json(draft, text) if draft.is_json else self._mask_anything(text)
        if frame.form is Form.SSE:
            data = frame.data if text is None else sse.with_data(frame.data, _encode(text))
            data = sse.map_other_lines(data, lambda line: _encode(self._vault.mask(_decode(line))))
        else:
            data = _encode(text or "")
        return frame if data == frame.data else replace(frame, data=data)

    def _finish_json(self, draft: Draft, text: str) -> str:
        if draft.edited:
            text = jsontext.splice(text, draft.document)
        return jsontext.map_strings(text, self._vault.mask) if self._vault.might_be_in(text) else text

    def _mask_anything(self, text: str) -> str:
        if self._vault.is_idle:
            return text
        if "\\" in text:
            text = jsontext.map_strings(text, self._vault.mask)
        if "\0" in text and self._vault.spans(narrow := text.replace("\0", "")):  # UTF-16 or UTF-32
            text = narrow
        cut = self._vault.open_end(text)
        cut_secret = [cut] if cut and cut.end - cut.start >= MIN_SECRET_LENGTH else []
        return cover(text, self._vault.spans(text, *cut_secret))

    def _hide_in_broken_json(self, text: str) -> str:
        if self._rules.paths and "{" in text:  # no path can be followed, so any of it could be the secret
            return self._vault.hide(text, hunt=False, opaque=True)

        def hide(match: re.Match[str]) -> str:
            if match[2] in _URL_KEYS:
                return match[1] + self._credentials.in_url(match[3])
            if match[2] in _PUSH_CREDENTIALS or is_credential_field(match[2]):
                return match[1] + self._credentials.in_value(match[3], hunt=looks_generated(match[3]))
            return match[0]

        return _FIELD_IN_BROKEN_JSON.sub(hide, text)

    def _visit(self, draft: Draft, node: Json, *, free_form: bool) -> None:
        for item in node if isinstance(node, list) else ():
            self._visit(draft, item, free_form=free_form)
        if not isinstance(node, dict):
            return
        for key, value in node.items():
            if isinstance(value, str):
                if (hidden := self._hide_field(node, key, value, free_form=free_form)) != value:
                    node[key], draft.edited = hidden, True
            elif isinstance(value, dict | list):
                self._visit(draft, value, free_form=free_form or key in _FREE_FORM)
                if key in ("parts", "content") and isinstance(value, list) and not free_form:
                    channel = string_at(node, "artifactId") or string_at(node, "role") or ""
                    draft.text_parts += [(channel, part) for part in value if string_at(part, "text")]

    def _hide_field(self, holder: Object, key: str, value: str, *, free_form: bool) -> str:
        # The protocol has a token only in a push config. In a user's data, one beside a URL is taken as such.
        if key in _PUSH_CREDENTIALS and (not free_form or "url" in holder):
            return self._credentials.in_value(value, hunt=not free_form or looks_generated(value))
        if key in _URL_KEYS:
            return self._credentials.in_url(value)
        if key in BYTES_KEYS and not self._vault.is_idle:
            return self._mask_base64(value)
        return self._credentials.in_value(value, hunt=looks_generated(value)) if is_credential_field(key) else value

    def _mask_base64(self, encoded: str, layers: int = 2) -> str:
        """The Python SDKs encode twice on 0.3 REST."""
        content = from_base64(encoded)
        if content is None:
            return encoded
        text = _decode(content)
        masked = self._vault.mask(self._mask_base64(text, layers - 1) if layers > 1 else text)
        return encoded if masked == text else base64.b64encode(_encode(masked)).decode()

    def _hide_selected(self, draft: Draft, normal: Json) -> None:
        """Applies the user's JSONPaths, to a message wherever it is echoed too."""
        echoes = [
            {"message": member} for _, _, member in members(normal) if isinstance(member, dict) and "role" in member
        ]
        texts: set[int] = set()
        numbers: set[tuple[str | int, float]] = set()
        for path in self._rules.paths:
            for root in (normal, draft.document, *echoes):
                for key, selected in path.select_members(root):
                    for _, leaf_key, leaf in members({key: selected}):
                        if isinstance(leaf, str):
                            texts.add(id(leaf))  # the normal form has the document's own strings, under other keys
                        elif type(leaf) in (int, float):
                            numbers.add((leaf_key, leaf))
        for holder, key, leaf in members(draft.document):
            if id(leaf) in texts or (type(leaf) in (int, float) and (key, leaf) in numbers):
                holder[key], draft.edited = self._vault.hide(str(leaf), opaque=True), True
