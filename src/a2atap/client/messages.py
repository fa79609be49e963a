"""Builds a message from what a user has typed or attached."""

import base64
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from a2atap.protocol.encode.requests import user_message
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.values import Json, Object

FILE_BYTES = 16 * 2**20
"""All the files of one message."""

_TOO_LARGE = f"the files of one message may have {FILE_BYTES // 2**20} MiB in all."
_ANY_BYTES = "application/octet-stream"


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "Attachment":
        """Read a file, and take its media type from its name. Raises BadInput."""
        try:
            with path.open("rb") as stream:
                content = stream.read(FILE_BYTES + 1)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {'it is a folder' if path.is_dir() else error.strerror}.") from None
        if len(content) > FILE_BYTES:
            raise BadInput(f"{path} is too large: {_TOO_LARGE}")
        media_type, compression = mimetypes.guess_type(path.absolute().as_uri())
        if compression:  # the type that was guessed is that of the unpacked file
            media_type = "application/gzip" if compression == "gzip" else None
        return cls(path.name, media_type or _ANY_BYTES, content)

    def as_part(self) -> Object:
        return {"raw": base64.b64encode(self.content).decode(), "filename": self.name, "mediaType": self.media_type}


def build_message(
    text: str, files: Sequence[Attachment], data: Sequence[Json], metadata: Object | None, **ids: str | None
) -> Object:
    """Return a user's message. An empty text is left out if there is another part. Raises BadInput."""
    if sum(len(file.content) for file in files) > FILE_BYTES:
        raise BadInput(_TOO_LARGE)
    parts: list[Json] = [*(file.as_part() for file in files), *({"data": each} for each in data)]
    if text or not parts:
        parts.insert(0, {"text": text})
    return user_message(parts, **ids) | ({} if metadata is None else {"metadata": metadata})


def parse_json(text: str, called: str) -> Json:
    """Parse JSON that the user wrote. Raises BadInput, in which it is `called` that."""
    try:
        return jsontext.parse(text)
    except ValueError as error:
        raise BadInput(f"{called} is not JSON: {error}.") from None


def parse_object(text: str, called: str) -> Object:
    if not isinstance(value := parse_json(text, called), dict):
        raise BadInput(f"{called} must be a JSON object.")
    return value
