"""The recorded HTTP traffic: requests, responses and frames. Everything else that a2atap knows is derived from it."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from math import inf

type Headers = tuple[tuple[str, str], ...]
"""Names and values as sent, in order, with repeats."""


def header(headers: Headers, name: str) -> str:
    """Returns a header's values joined by commas, or "" if it is absent. `name` must be in lower case."""
    return ", ".join([value for key, value in headers if key.lower() == name])


def by_name(headers: Headers) -> dict[str, str]:
    return {name: header(headers, name) for name in dict.fromkeys(name.lower() for name, _ in headers)}


class CallKind(StrEnum):
    """The protocol of a call. Every kind but A2A is stored only if --capture names it."""

    A2A = "a2a"
    MODEL = "model"
    MCP = "mcp"
    HTTP = "http"


class EndReason(StrEnum):
    OK = "ok"
    OPEN = "open"
    CLIENT_CLOSED = "client-closed"
    PEER_CLOSED = "peer-closed"
    UNREACHABLE = "unreachable"
    INTERRUPTED = "interrupted"


class FrameKind(IntEnum):
    """What a frame's bytes are. The numbers are stored."""

    BODY = 0
    """The whole of a body."""
    SSE = 1
    """One block of an event stream, with the blank line that ends it."""
    UNFINISHED = 2
    """The incomplete last block of an event stream that ended in the middle of it. Clients discard it."""
    TRUNCATED = 3
    """As much of a body or a block as could be kept."""
    MESSAGE = 4
    """One gRPC message, as ProtoJSON; or the status that ended the call, as {"error": …}. Also one event of a
    model's stream in a format other than SSE, as JSON, or the brackets and commas between such events."""
    TRAILERS = 5
    """A gRPC reply's trailing metadata, a line for each."""
    PUSHED = 6
    """An empty frame that stands for the event in a push's request body."""


@dataclass(frozen=True, slots=True)
class Peer:
    name: str
    url: str


MOCK_URL = "http://mock.localhost:1"
"""The URL of a peer that `a2atap mock` plays. Nothing is there, so a cassette of it can be replayed on any port."""


@dataclass(frozen=True, slots=True)
class CallerIdentity:
    """The caller that a listener belongs to. In a scenario, each caller has listeners of its own."""

    caller: str | None
    is_step: bool
    """True if a scenario step sent the call on the caller's behalf. Such a call has no parent delegation."""


@dataclass(frozen=True, slots=True)
class ClientConnection:
    """One connection to the tap."""

    id: str
    host: str
    port: int
    identity: CallerIdentity | None = None
    connected_at: float = inf


NO_PEER = ""
"""The caller of a delegation that is known to come from none of the peers. None means that the caller is unknown."""

NO_PARENT = 0
"""The `call` of a `ParentLink` that knows only the caller."""

SERVER_LINK = "server"
"""The `link` of a call that a model or MCP server made while it answered a captured call."""

GATEWAY_LINK = "gateway"
"""The same, where a model server passed a model call on."""


@dataclass(frozen=True, slots=True)
class ParentLink:
    """A delegation's parent and caller as a cassette stores them, since it lacks the evidence to work them out."""

    call: int
    """The number of the call that began the parent, or NO_PARENT."""
    link: str
    caller: str | None


@dataclass(frozen=True, slots=True)
class Request:
    verb: str
    url: str
    """The URL at the peer, never at the tap."""
    headers: Headers = ()
    body: bytes = b""
    truncated: bool = False
    is_push: bool = False
    """True for a push notification, which the peer sends. `url` is then the client's webhook."""


@dataclass(frozen=True, slots=True)
class Frame:
    at: float
    data: bytes
    form: FrameKind = FrameKind.BODY


@dataclass(slots=True)
class RecordedResponse:
    at: float
    status: int
    headers: Headers = ()
    frames: list[Frame] = field(default_factory=list)


@dataclass(slots=True)
class Exchange:
    """One request and its outcome. Bodies are decompressed, and redacted unless stated otherwise."""

    peer: str
    at: float
    request: Request
    reply: RecordedResponse | None = None
    """What the client received."""
    original: RecordedResponse | None = None
    """What the peer sent, where the tap changed it."""
    ended: EndReason = EndReason.OPEN
    ended_at: float | None = None
    reason: str | None = None
    """The network stack's error message, if the exchange ended abnormally."""
    rewritten: str | None = None
    replayed: bool = False
    client: ClientConnection | None = None
    """The client's connection, which is known only while recording."""
    cause: ParentLink | None = None
    request_http_version: str | None = None
    """The HTTP version between the client and the tap. Cassettes and older recordings don't have it."""
    reply_http_version: str | None = None
    kind: CallKind = CallKind.A2A
    is_reaction: bool = False
    """In a cassette, a model call that was made only under a fault of `chaos`, so that no replay has to make it."""
    original_request: Request | None = None
    """What the client sent, where the user edited it at a breakpoint. `request` is then what the peer got."""
    held_until: float | None = None
    """When a breakpoint last let the call go, if one held it."""
