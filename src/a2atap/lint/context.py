"""The contexts that lint checks receive for one call and for each of its events."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from a2atap.analysis.records import Call
from a2atap.lint.answer_state import Output
from a2atap.lint.registry import ERROR, LintRule
from a2atap.lint.state import RegisteredWebhook, RunLintState, SentWork, TaskLintState
from a2atap.model.findings import Severity
from a2atap.model.omissions import Omission, omits
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import Frame, RecordedResponse, header
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.util.values import Json


class ExpectedError(NamedTuple):
    """A reason why the peer must refuse a request, and the rules to report if it serves it or sends another error."""

    why: str
    errors: tuple[str, ...]
    """The acceptable errors. Empty if any error is acceptable."""
    if_served: LintRule | None
    if_other: LintRule | None
    at_most: Severity
    """The highest severity with which `if_served` is reported."""


@dataclass(slots=True)
class EventContext:
    """One event from the peer, as the `on_event` checks receive it."""

    frame: Frame
    event: Event
    document: Json
    """The JSON as it was sent, before conversion to the 1.0 layout."""
    result: Json
    task: TaskLintState | None
    is_stale: bool
    """True if the tracker did not apply the event to a task, as with an out-of-date snapshot."""


@dataclass(slots=True)
class StreamLintState:
    task_id: str | None = None
    state: str | None = None
    closed_by: str | None = None
    """A description of the event after which the stream should have closed."""
    closed_at: float = 0
    has_seen_all_artifacts: bool = False
    """True if all of the task's artifacts have been seen, from its creation or in a snapshot."""
    contents: dict[str, int] | None = None
    """A checksum of each artifact so far."""
    output: Output = field(default_factory=Output)
    first_at: float = 0
    last_at: float = 0
    timestamps: list[float] = field(default_factory=list)
    """The first and the latest status timestamp that the peer sent."""
    shows_previous_turn: bool = False
    """True while the stream has shown only the interrupted state in which the previous turn stopped."""
    is_final: bool = False
    is_sse: bool = False
    is_incomplete: bool = False
    closed_artifacts: set[str] = field(default_factory=set)
    """The artifacts whose last chunk came before this stream or in it. Another stream of the task may be ahead."""
    has_terminal_update: bool = False
    last_update: tuple[float, str | None] | None = None
    """The timestamp of the latest status update that had one, as a time and as it was written."""
    recent_updates: deque[int] = field(default_factory=lambda: deque(maxlen=32))
    """A hash of each of the latest status and artifact updates."""


class LintContext:
    """One call, as the checks receive it, with the state of its run, peer, agent and task."""

    def __init__(self, call: Call, run: RunLintState) -> None:
        self.call, self.exchange, self.a2a_request = call, call.exchange, call.a2a_request
        self.method, self.params = call.a2a_request.method, call.a2a_request.params
        self.document = call.a2a_request.document
        self.binding, self.version = call.a2a_request.dialect
        self.run, self.peer = run, run.peer(call.exchange.peer)
        self.agent = self.peer.agent_at(call.exchange.request.url)
        self.card = self.agent.card if self.agent else None
        self.interfaces = list(self.agent.interfaces.values()) if self.agent else []
        self.task = self.peer.tasks.get(call.task_id or "")
        """The task that the request names, if it has been seen before."""
        state = self.task.state if self.task and not self.task.is_rewritten else None
        self.ended_as = state if phase(state) is Phase.TERMINAL else None
        """The task's terminal state, if it had ended before this call began."""
        self.expected_errors: list[ExpectedError] = []
        self.stream = StreamLintState()
        self.webhook: RegisteredWebhook | None = None
        self.events = 0
        """The number of events before the one being checked."""
        self.checked_frames = 0
        """How many frames were checked as they arrived. A breakpoint may begin to change a reply after some."""
        self.error: str | None = None
        self.error_event: Event | None = None
        self.last_event: Event | None = None
        self.last_event_at = 0.0
        self.work: SentWork | None = None
        self.reported: set[str] = set()
        """The ids of the rules that this call has broken so far."""
        self.reported_of_request: frozenset[str] = frozenset()
        self.replay_miss: str | None = None
        """The message with which a replay refused the call."""

    @property
    def reply(self) -> RecordedResponse | None:
        """The response that the peer sent, before any rewrite. None if it sent none."""
        return self.exchange.original or (None if self.exchange.rewritten else self.exchange.reply)

    @property
    def status(self) -> int:
        return self.reply.status if self.reply else 0

    @property
    def is_new_task(self) -> bool:
        return self.method in op.SENDS and self.a2a_request.task_id is None

    @property
    def overlaps_a_hold(self) -> bool:
        """Whether a breakpoint held this call, or another one for which its peer may have been waiting."""
        return self.run.held_until > self.exchange.at

    @property
    def has_real_timing(self) -> bool:
        """False for a replayed, rewritten or held call, or an imported stream, whose timing is not the peer's."""
        exchange = self.exchange
        return not (exchange.replayed or exchange.rewritten or self.overlaps_a_hold or omits(exchange, Omission.TIMES))

    def header(self, name: str) -> str:
        return header(self.exchange.request.headers, name)

    def reply_header(self, name: str) -> str:
        return header(self.reply.headers, name) if self.reply else ""

    def is_served_by(self, received: EventContext) -> bool:
        """Whether this event shows that the peer served the call: it is the first event, and a successful result."""
        return not self.events and received.event.kind not in ("error", "undecodable") and self.status < 300

    def expect_error(
        self, why: str, *errors: str, if_served: LintRule | None, if_other: LintRule | None, at_most: Severity = ERROR
    ) -> None:
        """Records that the peer must refuse this call. `rules.refusals` compares that with the response."""
        self.expected_errors.append(ExpectedError(why, errors, if_served, if_other, at_most))
