"""The records that analysis produces. They refer to each other, and get their ids when the store writes them."""

from dataclasses import dataclass, field
from typing import Literal

from a2atap.analysis.timeline import Timeline, TimelineCursor
from a2atap.model.failures import failure_name
from a2atap.model.findings import PolicyDecision
from a2atap.model.tokens import Tokens
from a2atap.model.traffic import GATEWAY_LINK, CallKind, Exchange, Frame
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.mcp.calls import McpCall


@dataclass(slots=True, eq=False, kw_only=True)
class Linked:
    """A delegation or a captured call, with the delegation that caused it."""

    parent: "Delegation | None" = None
    link: str | None = None
    caller: str | None = None
    """The peer that made it, NO_PEER, or None if that is unknown."""

    def caused_by(self, parent: "Delegation", link: str) -> None:
        self.parent, self.link, self.caller = parent, link, parent.peer


@dataclass(slots=True, eq=False)
class Delegation(Linked):
    peer: str
    at: float
    text: str | None
    call: "Call | None" = None
    """The send that began the delegation. It is cleared once it has been stored."""
    task: "Task | None" = None
    task_id: str | None = None
    state: str | None = None
    error: str | None = None
    turns: int = 0
    ended_at: float | None = None
    """None while the peer is working, or if the end was never seen."""
    id: int | None = None


@dataclass(slots=True, eq=False)
class Task:
    peer: str
    task_id: str
    at: float
    context_id: str | None = None
    timeline: Timeline = field(default_factory=Timeline)
    polls: int = 0
    ended_at: float | None = None
    delegation: Delegation | None = None
    open_calls: int = 0
    turn_at: float = 0
    """When the task was last sent a message."""
    id: int | None = None


@dataclass(slots=True, eq=False)
class Call:
    exchange: Exchange
    a2a_request: A2ARequest
    version: str
    task_id: str | None = None
    task: Task | None = None
    delegation: Delegation | None = None
    error: str | None = None
    first_event_at: float | None = None
    cursors: dict[Task, TimelineCursor] = field(default_factory=dict)
    id: int | None = None
    is_unreadable: bool = False
    """Whether one of its events could not be decoded."""

    @property
    def failure(self) -> str | None:
        has_event = self.first_event_at is not None
        return failure_name(self.error, self.exchange.ended, has_event=has_event, is_unreadable=self.is_unreadable)


@dataclass(slots=True, eq=False)
class DecodedFrame:
    """A frame, with the event in it if there is one."""

    call: Call
    frame: Frame
    event: Event | None = None
    task: Task | None = None
    """The task that the event updates. None for a stale snapshot."""
    delegation: Delegation | None = None
    is_original: bool = False


@dataclass(slots=True, eq=False)
class Transition:
    task: Task
    call: Call
    before: str | None
    after: str
    via: str
    at: float
    remark: str
    """The text of the status message that came with the new state."""


@dataclass(slots=True, eq=False)
class Card:
    call: Call
    name: str | None
    signature: str


@dataclass(slots=True, eq=False)
class CapturedCall(Linked):
    """The exchange of a model, MCP or other HTTP call."""

    exchange: Exchange
    error: str | None = None
    first_event_at: float | None = None
    has_ended: bool = False
    provider: str | None = None
    model: str | None = None
    tokens: Tokens = field(default_factory=Tokens)
    tool_calls: "list[ToolCall]" = field(default_factory=list)
    id: int | None = None
    """The id of the exchange. It is not the number in `m4`, `t4` or `h4`."""
    number: int | None = None
    """The number in `m4` or `h4`, once the call is stored. Each tool call has its own."""
    is_redirected: bool = False
    """Whether the client sent the request again, to the address that the reply named."""

    @property
    def is_model_call(self) -> bool:
        """False for a hop of a model call that has a row of its own: a redirect, or a gateway's call upstream."""
        return self.exchange.kind is CallKind.MODEL and not self.is_redirected and self.link != GATEWAY_LINK

    @property
    def is_finished(self) -> bool:
        """Whether the exchange and its tool calls have ended. In MCP's older transport, those end later."""
        return self.has_ended and all(each.request.ended_at is not None for each in self.tool_calls)


@dataclass(slots=True, eq=False)
class CapturedFrame:
    call: CapturedCall
    frame: Frame
    is_original: bool = False
    id: int | None = None


@dataclass(slots=True, eq=False)
class ToolCall:
    request: McpCall[CapturedCall]
    error: str | None = None
    answer: CapturedFrame | None = None
    number: int | None = None
    """The number in `t4`, once the call is stored."""


@dataclass(frozen=True, slots=True)
class Renaming:
    """A task's id has turned out to be a secret, so later calls have its placeholder."""

    peer: str
    task_id: str
    placeholder: str


type Step = tuple[Call, Literal["began", "ended"] | Frame] | Renaming


@dataclass(slots=True)
class Changes:
    """What is new or different since the last write. The dicts are sets that keep their order."""

    calls: dict[Call, None] = field(default_factory=dict)
    tasks: dict[Task, None] = field(default_factory=dict)
    delegations: dict[Delegation, None] = field(default_factory=dict)
    decoded_frames: list[DecodedFrame] = field(default_factory=list)
    transitions: list[Transition] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    turns: list[tuple[Call, int]] = field(default_factory=list)
    """The sends that began, each with its number in its delegation."""
    ended: list[Call] = field(default_factory=list)
    adoptions: list[tuple[Task, Delegation]] = field(default_factory=list)
    """Tasks that were first seen in a push, before the send that created them was answered."""
    policy_decisions: list[tuple[Call, PolicyDecision]] = field(default_factory=list)
    captured_updates: dict[CapturedCall, None] = field(default_factory=dict)
    captured_frames: list[CapturedFrame] = field(default_factory=list)
    captured: list[CapturedCall] = field(default_factory=list)
    """The captured calls that have finished."""
    steps: list[Step] = field(default_factory=list)
    """What the tracker was given, in order, so that live lint can follow it later."""

    def __bool__(self) -> bool:
        captured = self.captured_updates or self.captured_frames or self.captured
        return bool(self.calls or self.decoded_frames or self.steps or self.policy_decisions or captured)
