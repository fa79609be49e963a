"""The contexts that lint checks receive, and the state that they keep about peers, tasks and calls."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from a2atap.analysis.records import Call
from a2atap.lint.answer_state import AnswerLintState, Caller, Output, Question
from a2atap.lint.registry import ERROR, LintRule
from a2atap.model.findings import Severity
from a2atap.model.omissions import Omission, omits
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import Frame, Headers, RecordedResponse, header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import Interface, card_version, interfaces, upgrade_card
from a2atap.protocol.cards.signatures import Key, SignatureCheck, verify
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import path_and_query
from a2atap.util.values import Json, Object, list_at, object_at, string_at

PROBE_PREFIX = "a2atapProbe"
NO_SUCH_TASK = f"{PROBE_PREFIX}-no-such-task"
PRIVATE_WEBHOOK = f"{PROBE_PREFIX}-private"
"""`probe` starts ids with these prefixes, so the rules can tell from the traffic alone which answer is correct."""

_RECENT = 2000


class BoundedDict[K, V](dict[K, V]):
    """A dict that evicts its oldest entries when it reaches `limit`. With no limit, it keeps them all."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self.has_evicted = False

    def __setitem__(self, key: K, value: V) -> None:
        if self._limit and len(self) >= self._limit:
            self.has_evicted = True
            for old in list(self)[: self._limit // 10 + 1]:
                del self[old]
        super().__setitem__(key, value)


@dataclass(frozen=True)
class FetchedCard:
    """An agent card, with where and how it was fetched."""

    body: Object
    url: str | None = None
    headers: Headers | None = None
    """The response headers, if this is the public card and it came over HTTP."""
    is_fallback: bool = False
    """True if an earlier request for the card failed, as when a client falls back to the legacy path."""
    keys: Sequence[Key] = ()
    manifests: Mapping[str, Object | str] = field(default_factory=dict)
    """Each extension's manifest, or the reason why it has none, by URI. Empty if manifests weren't looked up."""

    @cached_property
    def version(self) -> str:
        is_old = "url" in self.body or (string_at(self.body, "protocolVersion") or "").startswith("0.")
        return card_version(self.body) if is_old else "1.0"

    @cached_property
    def normal(self) -> Object:
        """The card in the 1.0 layout."""
        return object_at(upgrade_card(self.body))

    @cached_property
    def interfaces(self) -> list[Interface]:
        return interfaces(self.body)

    @cached_property
    def extensions(self) -> dict[str, Object]:
        listed = list_at(self.body, "capabilities", "extensions")
        return {uri: each for each in listed if (uri := string_at(each, "uri"))}

    @cached_property
    def verdicts(self) -> list[SignatureCheck]:
        """The result of verifying each of the card's signatures."""
        return verify(self.body, self.keys)

    @property
    def offered(self) -> list[Interface]:
        """The interfaces in the card's own layout, without any that a 1.0 card repeats in the fields of 0.3."""
        return [each for each in self.interfaces if each.holder is not self.body or self.version == "0.3"]

    def declares(self, capability: str) -> bool:
        declared = object_at(self.normal, "capabilities").items()
        return any(value is True and key.replace("_", "").lower() == capability.lower() for key, value in declared)


@dataclass(slots=True)
class TaskWait:
    """How the client has waited for a task, which decides who is at fault if the task never finishes."""

    is_client_excused: bool = False
    """True if the latest call about the task failed, came back too early, or asked to cancel it."""
    silences: list[tuple[Call, str]] = field(default_factory=list)
    """Each stream that was closed after the peer fell silent, with a description."""
    progress: int | None = None
    """A hash of what the latest poll showed."""
    idle_polls: int = 0
    """The number of polls in a row that have shown it."""
    idle_since: float = 0


@dataclass(slots=True, eq=False)
class SentWork:
    """A message that has had no answer yet, or whose answer was lost."""

    key: int
    call: Call
    loss: str | None = None
    """How the answer was lost."""
    repeat: "SentWork | None" = None
    """The same message, sent while this one seemed to be still open."""


@dataclass(slots=True, eq=False)
class TaskLintState:
    peer: str
    id: str
    version: str
    call: int | None = None
    """The id of the last call that reported on the task."""
    at: float = 0
    state: str | None = None
    context_id: str | None = None
    first_message_id: str | None = None
    last_message_id: str | None = None
    """The id of the last message that was sent to the task before it ended."""
    creator_credentials: frozenset[str] | None = None
    """The placeholders of the credentials in the call that created the task."""
    artifacts: dict[str, bool] = field(default_factory=dict)
    """Whether each artifact's last chunk has arrived, by artifact id."""
    answer: AnswerLintState = field(default_factory=AnswerLintState)
    caller: Caller | None = None
    """Whom the task was first shown to."""
    state_since: float = 0
    """When the tap first saw the task's current state."""
    has_ended: bool = False
    outcome: dict[str, int] | None = None
    """A checksum of each artifact that the task ended with, if all of them were seen."""
    was_ignored: bool = False
    """True if the client sent a message with no task id while this task was waiting for input."""
    is_accounted_for: bool = False
    """True if the task shouldn't be reported as unfinished: another finding covers it, or it has a webhook."""
    wait: TaskWait = field(default_factory=TaskWait)
    is_rewritten: bool = False
    """True if a rewrite changed what the client saw of the task, so that the two sides may rightly disagree."""
    closing_updates: tuple[int, ...] = ()
    """The `recent_updates` of the last stream that followed the task to its end."""
    closing_at: float = 0


@dataclass(slots=True)
class RegisteredWebhook:
    config: Object
    version: str
    task_id: str | None = None
    id: str | None = None
    """The config id that the peer returned."""
    created_at: float = 0
    deleted_at: float | None = None


class FailedFetch(NamedTuple):
    url: str
    status: int
    call: int | None
    at: float


class CardFetch(NamedTuple):
    """A client's request for a card, and the card that it got."""

    card: FetchedCard
    requested: str
    """The request's A2A-Version, which may be empty."""
    call: int | None
    at: float


@dataclass(slots=True)
class AgentLintState:
    """The state of one agent, identified by its card. A peer's origin can host several."""

    card: FetchedCard
    call: int | None
    at: float
    interfaces: dict[tuple[str, str | None, str | None], Interface] = field(default_factory=dict)
    """The interfaces from all of the agent's cards, since it may serve a different card for each version."""
    emitted: set[str] = field(default_factory=set)
    has_answered: bool = False
    fetch: CardFetch | None = None
    """The last request for the card by a client that may mean to call."""
    was_called: bool = False

    def path_match_length(self, url: str) -> int:
        """Returns the length of the longest interface path that is a prefix of the URL's path, or -1."""
        path = path_and_query(url)[0]
        bases = (path_and_query(each.url)[0] for each in self.interfaces.values())
        return max((len(base) for base in bases if f"{path}/".startswith(f"{base.rstrip('/')}/")), default=-1)


@dataclass(slots=True)
class PeerLintState:
    tasks: BoundedDict[str, TaskLintState]
    waiting: BoundedDict[str, TaskLintState]
    """The tasks that are in the input-required state."""
    webhooks: BoundedDict[tuple[str | float, str], RegisteredWebhook]
    """Keyed by task id and config id. For a send that creates its task, the send's time replaces the task id."""
    questions: BoundedDict[str, Question]
    """The last question that was asked, by task id and by context id."""
    messages: BoundedDict[tuple[str, op.Dialect, str], int]
    """A checksum of each message's parts, by its sender, dialect and id."""
    other_ids: BoundedDict[str, str] = field(default_factory=lambda: BoundedDict(_RECENT))
    """What each recent id is that a client might take for a task's."""
    unanswered: BoundedDict[int, SentWork] = field(default_factory=lambda: BoundedDict(_RECENT))
    served_urls: BoundedDict[str, None] = field(default_factory=lambda: BoundedDict(_RECENT))
    """The URLs at which a call has worked."""
    agents: dict[str, AgentLintState] = field(default_factory=dict)
    """Keyed by the URL of the agent's card."""
    public_cards: dict[tuple[str, str], Object] = field(default_factory=dict)
    """The last public card that was served for each requested URL and version."""
    missing_card: FailedFetch | None = None
    """The last request for a card that failed."""
    was_asked_at_root: bool = False
    """True if a request for the card at the root of the peer's origin has failed."""
    was_called_without_card: bool = False

    def agent_at(self, url: str) -> AgentLintState | None:
        """Returns the agent whose interface best matches the URL. In a tie, the one that was seen last wins."""
        if len(self.agents) < 2:
            return next(iter(self.agents.values()), None)
        return max(reversed(self.agents.values()), key=lambda agent: agent.path_match_length(url))


class RunLintState:
    def __init__(self, memory: int | None, keys: Sequence[Key]) -> None:
        self._memory = memory
        self.keys = keys
        self.peers: dict[str, PeerLintState] = {}
        self.credentials: BoundedDict[str, tuple[str, str]] = BoundedDict(memory)
        """The first peer and origin that received each credential, by its placeholder."""
        self.bindings: set[str] = set()
        """The bindings that the run's calls have used."""
        self.held_until = 0.0
        """When a breakpoint last held any call."""
        self.has_compatible_client = False
        """True if a call said A2A-Version: 0.3, as a 1.x client does when it falls back to that version."""

    def peer(self, name: str) -> PeerLintState:
        if name not in self.peers:
            self.peers[name] = PeerLintState(
                BoundedDict(self._memory),
                BoundedDict(self._memory),
                BoundedDict(self._memory),
                BoundedDict(self._memory),
                BoundedDict(self._memory),
            )
        return self.peers[name]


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
    faultless_shape: bytes | None = None
    """The latest event without its texts, if it was an appended chunk in which no check found a problem."""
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
