"""What crossed the wire. Everything else that a2atap knows is derived from these."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from math import inf

type Headers = tuple[tuple[str, str], ...]
"""Names and values as sent, in order, with repeats."""


def header(headers: Headers, name: str) -> str:
    """The value of a header, or "". `name` is in lower case."""
    return ", ".join([value for key, value in headers if key.lower() == name])


def by_name(headers: Headers) -> dict[str, str]:
    return {name: header(headers, name) for name in dict.fromkeys(name.lower() for name, _ in headers)}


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
    """What an event stream had sent of its last block when it ended. Clients discard it."""
    TRUNCATED = 3
    """As much of a body or a block as could be kept."""
    MESSAGE = 4
    """One gRPC message, as ProtoJSON; or the status that ended the call, as {"error": …}."""
    TRAILERS = 5
    """A gRPC reply's trailing metadata, a line for each."""
    PUSHED = 6
    """No bytes: it stands for the event in the request of a push."""


@dataclass(frozen=True, slots=True)
class Peer:
    name: str
    url: str


@dataclass(frozen=True, slots=True)
class CallerIdentity:
    """Whose a listener is, in a scenario, where each caller has its own."""

    caller: str | None
    is_step: bool
    """The flow speaks in the caller's name, so nothing that the caller is at work on is the cause."""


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


@dataclass(frozen=True, slots=True)
class ParentLink:
    """What a cassette keeps of a delegation's parent and caller, since it lacks the evidence for them."""

    call: int
    """The number of the call that began the parent, or NO_PARENT."""
    link: str
    caller: str | None


@dataclass(frozen=True, slots=True)
class Request:
    verb: str
    url: str
    """The address at the peer, never at the tap."""
    headers: Headers = ()
    body: bytes = b""
    truncated: bool = False
    is_push: bool = False
    """It comes from the peer, and `url` is the client's webhook."""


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
    """One request and what came of it. Bodies are decompressed, and redacted unless said otherwise."""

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
    """Why it did not end well, in the words of the network stack."""
    rewritten: str | None = None
    replayed: bool = False
    client: ClientConnection | None = None
    """Known only while recording."""
    cause: ParentLink | None = None
    request_http_version: str | None = None
    """Such as HTTP/1.1 or HTTP/2, on the client's side of the tap. Cassettes and older recordings don't have it."""
    reply_http_version: str | None = None
