"""The parts of a message or an artifact, each as what it is: text, Markdown, data, a file or a link.

`show_parts` takes parts in the normal form. `show_passage` suits a caller that has passages already.
"""

import base64
import mimetypes
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from a2atap.http.headers import bare_media_type
from a2atap.util import jsontext
from a2atap.util.text import escape_controls, one_line
from a2atap.util.values import Json, string_at
from a2atap.viewmodel.content.markdown import Element, is_link, parse_markdown
from a2atap.viewmodel.content.passages import Passage, passages

_LONGEST_TEXT = 20_000
_LONGEST_MARKDOWN = 300_000
_LONGEST_DATA = 200_000
_LARGEST_FILE = 500_000
_LONGEST_NAME = 120
_IMAGE_TYPES = {f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp", "svg+xml")}


@dataclass(frozen=True)
class TextPart:
    type: Literal["text", "thought", "step", "data"]
    text: str
    """For data, it is JSON."""
    markdown: list[Element | str] | None = None
    omitted: int = 0
    """How many characters were cut from the end."""


@dataclass(frozen=True)
class FilePart:
    name: str
    save_as: str
    media_type: str
    size: int
    base64: str | None
    """None if the file was left out for its size."""
    type: Literal["file", "image"]


@dataclass(frozen=True)
class UrlPart:
    name: str
    media_type: str
    url: str
    is_link: bool
    type: Literal["url"] = "url"


type ShownPart = TextPart | FilePart | UrlPart


def show_parts(parts: Iterable[Json], *, are_chunks: bool = False, whole: bool = True) -> list[ShownPart]:
    return [show_passage(each, whole=whole) for each in passages(parts, are_chunks=are_chunks)]


def show_passage(passage: Passage, *, whole: bool = True) -> ShownPart:
    """Without `whole`, a long text is cut, and a large file has no bytes."""
    if passage.kind == "data":
        return _other_part(passage, whole=whole)
    text = passage.text if whole else passage.text[:_LONGEST_TEXT]
    markdown = parse_markdown(text) if passage.kind == "text" and len(text) <= _LONGEST_MARKDOWN else None
    return TextPart(passage.kind, escape_controls(text.replace("\r\n", "\n")), markdown, len(passage.text) - len(text))


def safe_file_name(name: str, media_type: str) -> str:
    """Return a name that has no folder, hides no extension, and is not that of a hidden file."""
    last = re.split(r"[/\\]", name)[-1]
    safe = re.sub(r"[^\w.,()+ -]", "_", last)[-_LONGEST_NAME:].strip(". -")
    return safe or f"file{mimetypes.guess_extension(media_type) or ''}"


def _other_part(passage: Passage, *, whole: bool) -> ShownPart:
    part = passage.part
    name = string_at(part, "filename") or ""
    media_type = one_line(string_at(part, "mediaType") or "", _LONGEST_NAME)
    if (url := string_at(part, "url")) is not None and (whole or len(url) <= _LONGEST_TEXT):
        return UrlPart(one_line(name, _LONGEST_NAME), media_type, escape_controls(url), is_link(url))
    if (content := _decoded(string_at(part, "raw"))) is not None:
        essence = bare_media_type(media_type)
        is_image, save_as = essence in _IMAGE_TYPES, safe_file_name(name, essence)
        return FilePart(
            name=one_line(name, _LONGEST_NAME) or save_as,
            save_as=save_as,
            media_type=essence if is_image else media_type,
            size=len(content),
            base64=base64.b64encode(content).decode() if whole or len(content) <= _LARGEST_FILE else None,
            type="image" if is_image else "file",
        )
    is_data = isinstance(part, dict) and "data" in part
    return show_json(jsontext.dump(part["data"]) if is_data else passage.text, whole=whole)


def show_json(text: str, *, whole: bool = True) -> TextPart:
    kept = text if whole or len(text) <= _LONGEST_DATA else text[:_LONGEST_TEXT]
    return TextPart("data", escape_controls(kept), omitted=len(text) - len(kept))


def _decoded(raw: str | None) -> bytes | None:
    """Decode base64 as ProtoJSON allows it: in either alphabet, with or without padding."""
    if raw is None:
        return None
    digits = "".join(raw.split()).rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_", validate=True)
    except ValueError:
        return None
