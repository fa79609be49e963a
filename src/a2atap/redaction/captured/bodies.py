"""Redacts the body of a captured call, whatever its format, and the files that are inside it."""

import base64
import html
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from a2atap.http.content_encoding import Unreadable
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.traffic import Frame, FrameKind
from a2atap.redaction.blanking import blank
from a2atap.redaction.bodies import ALL_ARTIFACTS, ParsedBody, TextStream, as_bytes, as_text, read_frame
from a2atap.redaction.captured import archives, logprobs, names
from a2atap.redaction.captured.credentials import CapturedCredentials
from a2atap.redaction.captured.documents import FILE_KEYS, DocumentRedactor
from a2atap.redaction.rules import RedactionRules
from a2atap.redaction.secret_registry import SecretRegistry
from a2atap.redaction.split_secrets import SplitSecretMatcher
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.values import Json, Object, members

type FindDeltas = Callable[[Json], list[tuple[TextStream, Object, str]]]
"""Returns the pieces of running text in an event: each one's text stream, and the object and the key that hold it."""

_BASE64 = re.compile(r"(data:[^,]{0,128};base64,)?([A-Za-z0-9+/_\n-]{12,}+={0,2}\n?)")
_FORM = re.compile(r"[\w%.\[\]+-]++=[^\s&]*+(?:&[\w%.\[\]+-]*+(?:=[^\s&]*+)?)*+\s?")
_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_PART = re.compile(r"(?P<head>\r?\n(?:[^\r\n]++\r?\n)*+\r?\n)(?P<content>.*?)(?P<end>\r?\n)?", re.DOTALL)
_PART_NAME = re.compile(r'; *name="?([^";\r\n]*)', re.IGNORECASE)
_PART_TYPE = re.compile(r"^content-type:(.*)", re.IGNORECASE | re.MULTILINE)
_WITH_ENTITY = re.compile(r"(?<![^\s<>])[^\s<>&]*+&#?\w{2,6};[^\s<>]*+")
_NOT_TEXT = re.compile(r"[\0-\x08]")
_PLAIN_EVENT = re.compile(r"(?:event: ?[\w.]*+\r?\n)?data:[^\r\n]*+[\r\n]*+")
_TEXT_KEYS = ("text", "content", "delta", "token", "response")
_LONGEST_KEY = 512
_MAX_NESTED_FILES = 4


class CapturedBodyRedactor(DocumentRedactor):
    _credentials: CapturedCredentials

    def __init__(self, rules: RedactionRules, registry: SecretRegistry, credentials: CapturedCredentials) -> None:
        super().__init__(rules, registry, credentials)
        self._file_depth = 0

    def redact(self, data: bytes, content_type: str = "") -> bytes:
        """Applies both passes to a whole body or file."""
        if not data:
            return data
        if self._file_depth > _MAX_NESTED_FILES:
            return BLANK_MARK.encode()
        self._file_depth += 1
        try:
            if archives.is_archive(data):
                return BLANK_MARK.encode() if self._may_be_in_archive(data) else data
            body = self.parse_frame(Frame(0, data), content_type)
            if body.text_parts:
                SplitSecretMatcher(self._registry, self._credentials, {}).redact([body])
            return self.finish(body).data
        finally:
            self._file_depth -= 1

    def parse_frame(self, frame: Frame, content_type: str = "", find_deltas: FindDeltas | None = None) -> ParsedBody:
        """The first pass. With `find_deltas`, pieces of running text become text parts, to be searched together."""
        body = read_frame(frame)
        if (text := body.text) is None:
            return body
        if not body.is_json:
            return ParsedBody(frame, self._hide_in_other_format(text, content_type))
        deltas = find_deltas(body.document) if find_deltas else []
        body.deltas = {(id(holder), key) for stream, holder, key in deltas if stream.is_unbroken}
        self.hide_in_document(body)
        for stream, holder, key in deltas:
            body.text_parts.append((stream, {"text": holder[key], "holder": holder, "key": key}))
        if logprobs.has_logprobs(text):
            for way, spelled in logprobs.spelled_in(body.document).items():
                stream = TextStream(f"logprobs {way}", is_unbroken=way != "candidates")
                body.text_parts.append((stream, {"text": spelled, "holder": {}, "key": "text"}))
        return body

    def finish(self, body: ParsedBody) -> Frame:
        if body.is_json and not (body.edited or body.files or self._needs_search(body.frame)):
            return body.frame
        if body.text_parts and not body.is_json:  # an event of plain text is its own only part
            body.text = body.text_parts[0][1]["text"]
        return super().finish(body)

    def redact_json(self, text: str) -> str:
        """Applies both passes to the JSON that a stream's deltas add up to, such as a tool's arguments."""
        return self._mask_string(self.hide_in_json(text))

    def _needs_search(self, frame: Frame) -> bool:
        """Whether a frame of JSON may have a known secret, or has SSE fields besides its data and its name."""
        text = as_text(frame.data)
        is_plain = frame.form is not FrameKind.SSE or _PLAIN_EVENT.fullmatch(text)
        return not is_plain or self._registry.might_be_escaped_in(text)

    def _finish_json(self, body: ParsedBody, text: str) -> str:
        for _, part in body.text_parts:
            part["holder"][part["key"]] = part["text"]
        for holder, key, *_ in body.files:
            if (encoded := self._in_base64(holder[key])) != holder[key]:
                holder[key], body.edited = encoded, True
        redacted = super()._finish_json(replace(body, files=[]), text)
        had_secret = body.edited or redacted != text
        return logprobs.without_logprobs(redacted) if had_secret and logprobs.has_logprobs(text) else redacted

    def _hide_field(self, body: ParsedBody, holder: Json, key: str | int, name: str) -> str:
        value: str = holder[key]
        if (name in FILE_KEYS or value.startswith("data:")) and _BASE64.fullmatch(value):
            body.files.append((holder, key, "", {}))  # type: ignore[arg-type]
            if len(value) > _LONGEST_KEY:
                return value
        return super()._hide_field(body, holder, key, name)

    def _in_base64(self, value: str) -> str:
        encoded = _BASE64.fullmatch(value)
        content = encoded and from_base64(encoded[2])
        if not (encoded and content) or (redacted := self.redact(content)) == content:
            return value
        # A fingerprint inside base64 would get into cassettes.
        return (encoded[1] or "") + base64.b64encode(as_bytes(blank(as_text(redacted)))).decode()

    def _may_be_in_archive(self, data: bytes) -> bool:
        """Whether a known secret is in an archive, or the archive can't be searched for one."""
        if self._registry.is_idle:
            return False
        try:
            files = archives.unpacked(data)
        except Unreadable:
            return True
        inner = [file for file in files if archives.is_archive(file)]
        return any(self._mask_non_json(text) != text for text in map(as_text, files)) or any(
            self.redact(file) != file for file in inner
        )

    def _hide_in_other_format(self, text: str, content_type: str) -> str:
        kind = content_type.lower().lstrip()
        if kind.startswith("multipart/") and (boundary := _BOUNDARY.search(content_type)):
            return self._in_multipart(text, f"--{boundary[1].strip()}")
        if text.lstrip().startswith(("{", "[")):
            return self._in_json_lines(text)
        if "x-www-form-urlencoded" in kind or ("&" in text and _FORM.fullmatch(text)):
            return self._credentials.in_form(text)
        if _NOT_TEXT.search(text, 0, 1024):
            return self._in_binary(text)
        if "&" in text and "</" in text:
            text = _WITH_ENTITY.sub(self._behind_entities, text)
        return self._in_plain_text(text)

    def _in_plain_text(self, text: str) -> str:
        hidden = self._hide_by_pattern(text) if ":" in text else text
        if "\\" in hidden:
            hidden = jsontext.map_strings(hidden, self._hide_inside)
        return self._credentials.in_text(hidden)

    def _in_binary(self, text: str) -> str:
        """Scans UTF-16 and UTF-32. Other bytes could look like a credential by chance, so are only searched."""
        narrow = text.replace("\0", "")
        if _NOT_TEXT.search(narrow, 0, 1024):
            return text
        hidden = self._in_plain_text(narrow)
        return text if hidden == narrow else hidden

    def _in_json_lines(self, text: str) -> str:
        """Redacts NDJSON line by line. Any other text that starts like JSON is broken, or was cut short."""
        lines = text.split("\n")
        whole = takewhile(lambda line: not line.strip() or is_json(line), lines)
        bodies = [self.parse_frame(Frame(0, as_bytes(line)), find_deltas=likely_deltas) for line in whole]
        SplitSecretMatcher(self._registry, self._credentials, {}).redact(bodies)
        redacted = [as_text(self.finish(body).data) for body in bodies]
        if broken := "\n".join(lines[len(bodies) :]):
            if self._rules.paths and "{" in broken:  # no path can be followed, so any of it could be the secret
                redacted.append(self._registry.hide(broken, search=False, opaque=True))
            else:
                redacted.append(self._in_plain_text(broken))
        return "\n".join(redacted)

    def _in_multipart(self, text: str, delimiter: str) -> str:
        pieces = text.split(delimiter)
        parts = [_PART.fullmatch(piece) for piece in pieces]
        fields = {names.plain_name(name) for part in parts if part for name in _PART_NAME.findall(part["head"])}
        return delimiter.join(
            [
                self._in_part(part, fields) if part else self._in_plain_text(piece)
                for piece, part in zip(pieces, parts, strict=True)
            ]
        )

    def _in_part(self, part: re.Match[str], fields: set[str]) -> str:
        head, content = part["head"], part["content"]
        name, content_type = _PART_NAME.search(head), _PART_TYPE.search(head)
        content = as_text(self.redact(as_bytes(content), content_type[1] if content_type else ""))
        if name and not _NOT_TEXT.search(content, 0, 1024):
            content = self._credentials.in_parameter(name[1], content, fields)
        return self._credentials.in_text(head) + content + (part["end"] or "")

    def _behind_entities(self, word: re.Match[str]) -> str:
        """Redacts a word of XML or HTML in which `&amp;` and the like may spell a known secret."""
        plain = html.unescape(word[0])
        masked = self._registry.mask(plain)
        return word[0] if masked == plain else html.escape(masked, quote=False)


def likely_deltas(document: Json) -> list[tuple[TextStream, Object, str]]:
    """The pieces of text in an event of unknown shape. They may not belong together, so their stream is not scanned."""
    found = members(document)
    return [
        (ALL_ARTIFACTS, holder, str(key)) for holder, key, value in found if key in _TEXT_KEYS and type(value) is str
    ]


def is_json(text: str) -> bool:
    try:
        jsontext.parse(text)
    except ValueError:
        return False
    return True
