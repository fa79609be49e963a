"""The schema of each kind of line in a cassette. Lines are validated strictly, and never executed."""

import base64
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from a2atap.model.traffic import Headers
from a2atap.util import jsontext

# These go back into HTTP messages, where a line break would start another header.
_Name = Annotated[str, Field(pattern=r"^[^\s:]+$")]
_Seconds = Annotated[float, Field(ge=0, lt=10**9)]
_CapturedKind = Literal["model", "mcp", "http"]


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _WithHeaders(_Line):
    headers: dict[_Name, Any] = {}

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if not all(isinstance(value, str) and not _breaks_a_header(value) for _, value in self.pairs):
            raise ValueError("a header's value must be one line of text, or a list of such")
        return self

    @property
    def pairs(self) -> Headers:
        listed = {name: value if isinstance(value, list) else [value] for name, value in self.headers.items()}
        return tuple((name, value) for name, values in listed.items() for value in values)


def _breaks_a_header(value: str) -> bool:
    return any(
        character in "\r\n" or "\ud800" <= character < "\udc80" or "\udcff" < character <= "\udfff"
        for character in value
    )


class _WithContent(_Line):
    document: Any = Field(None, alias="json")
    text: str | None = None
    encoded: str | None = Field(None, alias="base64")

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if len(self.model_fields_set & {"document", "text", "encoded"}) > 1:
            raise ValueError("only one of json, text and base64 can be given")
        return self

    def content(self) -> bytes:
        """Raises ValueError for bad base64."""
        if "document" in self.model_fields_set:
            return jsontext.dump(self.document).encode()
        return base64.b64decode(self.encoded, validate=True) if self.encoded else (self.text or "").encode()


class Opening(_Line):
    a2atap: Literal["cassette"]
    format: int
    recorded: str
    mode: Literal["forward", "proxy"]
    peers: dict[str, str]
    redact: list[str]
    secret_env: list[Annotated[str, Field(pattern=r"^[^=]+$")]]
    incomplete: bool = False
    redaction_version: int = 1
    capture: list[_CapturedKind] = []
    masks: list[str] = []


class CauseField(_Line):
    call: int
    link: Literal["traceparent", "a2a.trace", "reference", "process", "server", "gateway"]
    caller: str | None


class CallLine(_WithHeaders, _WithContent):
    call: int
    kind: _CapturedKind | None = None
    peer: str
    method: Any = None
    """Written only for people who read the file. The real method is decoded from the request."""
    at: _Seconds
    cause: CauseField | None = None
    verb: _Name
    url: str
    truncated: bool = False
    push: bool = False
    reaction: bool = False


class ReplyLine(_WithHeaders):
    reply: int
    after: _Seconds
    status: Annotated[int, Field(ge=200, le=999)]


class EventLine(_WithContent):
    event: int
    after: _Seconds
    sse: Annotated[str, Field(pattern=r"(^|\n)data: \{\}\r?\n\r?\n$")] | None = None
    form: Literal["body", "sse", "unfinished", "truncated", "message", "trailers"] = "body"


class EndLine(_Line):
    end: int
    after: _Seconds
    ended: Literal["ok", "client-closed", "peer-closed", "unreachable", "interrupted"]
    events: int
    reason: str | None = None


class Closing(_Line):
    a2atap: Literal["end"]
    calls: int
