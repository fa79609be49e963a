"""The fields of HAR 1.2 that are read, with the extensions of Chrome, Playwright and a2atap. Others are ignored."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from a2atap.model.traffic import EndReason
from a2atap.util.base64 import from_base64
from a2atap.util.errors import BadInput
from a2atap.util.files import read_text
from a2atap.util.urls import Origin
from a2atap.util.userfiles.jsonfile import read_json

HAR_BYTES = 256 * 2**20

_OTHER_SCHEME = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_EXPECTED = {
    "missing": "is missing",
    "model_type": "must be an object",
    "dict_type": "must be an object",
    "list_type": "must be a list",
    "string_type": "must be a string",
    "string_pattern_mismatch": "has a character that HTTP does not allow there, or is empty",
}


def _seconds_since_1970(written: object) -> float:
    try:
        time = datetime.fromisoformat(written if isinstance(written, str) else "")
    except ValueError:
        raise ValueError("must be an ISO 8601 time") from None
    if not 1971 <= time.year < 2900:
        raise ValueError(f"can't be in the year {time.year}")
    return time.timestamp()


def _checked_url(url: str) -> str:
    if not (_OTHER_SCHEME.match(url) or Origin.of(url)):
        raise ValueError("must be an absolute URL")
    return url


def _checked_base64(text: str) -> str:
    if from_base64(text) is None:
        raise ValueError("is not base64")
    return text


_Milliseconds = Annotated[float, Field(lt=10**11)]
_Url = Annotated[str, AfterValidator(_checked_url)]


class _Object(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        """Some writers put null where others leave a field out."""
        return {key: value for key, value in fields.items() if value is not None} if type(fields) is dict else fields


class Pair(_Object):
    name: str = ""
    value: str = ""


class Header(Pair):
    name: Annotated[str, Field(pattern=r"^:?[^\s:]+$")]


class PostData(_Object):
    mime_type: str = Field("", alias="mimeType")
    text: str | None = None
    encoding: str = ""
    params: list[Pair] = []
    exact: Annotated[str, AfterValidator(_checked_base64)] | None = Field(None, alias="_base64")


class Content(_Object):
    mime_type: str = Field("", alias="mimeType")
    text: str | None = None
    encoding: str = ""
    size: int = -1
    compression: int = 0


class Message(_Object):
    http_version: str = Field("", alias="httpVersion")
    headers: list[Header] = []
    cookies: list[Pair] = []
    body_size: int = Field(-1, alias="bodySize")
    is_truncated: bool = Field(False, alias="_truncated")


class Request(Message):
    method: Annotated[str, Field(pattern=r"^[^\s:]+$")]
    url: _Url
    post_data: PostData = Field(PostData.model_validate({}), alias="postData")


class Response(Message):
    status: Annotated[int, Field(le=999)]
    content: Content = Content.model_validate({})
    error: str = Field("", alias="_error")
    failure: str = Field("", alias="_failureText")


class Timings(_Object):
    receive: _Milliseconds = 0


class EventSourceMessage(_Object):
    time: float = 0
    name: str = Field("", alias="eventName")
    id: str = Field("", alias="eventId")
    data: str = ""


class CallFacts(_Object):
    """What `a2atap export` adds to an entry."""

    peer: str | None = None
    method: str | None = None
    kind: Literal["model", "mcp", "http"] | None = None
    ended: EndReason | None = None
    rewritten: str | None = None
    replayed: bool = False


class Entry(_Object):
    at: Annotated[float, BeforeValidator(_seconds_since_1970)] = Field(alias="startedDateTime")
    time: _Milliseconds = 0
    request: Request
    response: Response
    timings: Timings = Timings()
    events: list[EventSourceMessage] = Field([], alias="_eventSourceMessages")
    original: Response | None = Field(None, alias="_original")
    a2a: CallFacts | None = Field(None, alias="_a2a")
    captured: CallFacts | None = Field(None, alias="_captured")


class Creator(_Object):
    name: str = ""


class Log(_Object):
    creator: Creator = Creator()
    entries: list[Entry] = Field(fail_fast=True)
    mode: Literal["forward", "proxy"] = Field("proxy", alias="_mode")


class _File(_Object):
    log: Log


def read_log(path: Path) -> Log:
    """Raises BadInput with the place of the first mistake. It quotes no value, since any may be a secret."""
    document = read_json(path, read_text(path, HAR_BYTES))
    try:
        return _File.model_validate(document).log
    except ValidationError as error:
        first = error.errors()[0]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).removeprefix(".")
    why = _EXPECTED.get(first["type"]) or first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    raise BadInput(f"{path}: {place or 'the document'} {why}.\nThe file must be in HAR 1.2, as browsers save it.")
