"""What the checks are shown, and what they remember of peers, tasks and calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from a2atap.analysis.records import Call
from a2atap.lint.registry import LintRule
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import Frame, Headers, RecordedResponse, header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import Interface, card_version, interfaces, upgrade_card
from a2atap.protocol.cards.signatures import Key, SignatureCheck, verify
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import path_and_query
from a2atap.util.values import Json, Object, list_at, object_at, string_at

PROBE_MARK = "a2atapProbe"
NO_SUCH_TASK = f"{PROBE_MARK}-no-such-task"
PRIVATE_WEBHOOK = f"{PROBE_MARK}-private"
"""`probe` begins ids with these, so that the traffic itself says what the right answer is."""


class Recent[K, V](dict[K, V]):
    """Forgets its oldest entries, if it has a limit."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self.has_forgotten = False

    def __setitem__(self, key: K, value: V) -> None:
        if self._limit and len(self) >= self._limit:
            self.has_forgotten = True
            for old in list(self)[: self._limit // 10 + 1]:
                del self[old]
        super().__setitem__(key, value)


@dataclass(frozen=True)
class FetchedCard:
    """A card, and how it was come by."""

    body: Object
    url: str | None = None
    headers: Headers | None = None
    """Those of a reply to a request for the public card."""
    is_fallback: bool = False
    """It is at the legacy path, and the current one had none."""
    keys: Sequence[Key] = ()
    manifests: Mapping[str, Object | str] = field(default_factory=dict)
    """By extension: its manifest, or why there is none. Empty if none was looked for."""

    @cached_property
    def version(self) -> str:
        is_old = "url" in self.body or (string_at(self.body, "protocolVersion") or "").startswith("0.")
        return card_version(self.body) if is_old else "1.0"

    @cached_property
    def normal(self) -> Object:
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
        return verify(self.body, self.keys)

    @property
    def offered(self) -> list[Interface]:
        """Those that its own version has. A 1.0 card may repeat one in the fields of 0.3."""
        return [each for each in self.interfaces if each.holder is not self.body or self.version == "0.3"]

    def declares(self, capability: str) -> bool:
        declared = object_at(self.normal, "capabilities").items()
        return any(value is True and key.replace("_", "").lower() == capability.lower() for key, value in declared)


@dataclass(slots=True, eq=False)
class TaskLintState:
    peer: str
    id: str
    version: str
    call: int | None = None
    """The last that told of it."""
    at: float = 0
    state: str | None = None
    context_id: str | None = None
    first_message: str | None = None
    last_message: str | None = None
    """The id of the latest that was sent to it while it was open."""
    creator: frozenset[str] | None = None
    """The credentials of the send that made it."""
    artifacts: dict[str, bool] = field(default_factory=dict)
    """By id: whether its last chunk has come."""
    has_spoken: bool = False
    has_ended: bool = False
    outcome: dict[str, int] | None = None
    """A digest of each artifact that it ended with, if all were seen."""
    was_passed_over: bool = False
    is_accounted_for: bool = False
    """Another finding says why its end went unseen, or a webhook may have been told of it."""
    is_rewritten: bool = False
    """The client was told something else than the peer said, so neither can be held to the other."""


@dataclass(slots=True)
class RegisteredWebhook:
    config: Object
    version: str
    task_id: str | None = None
    id: str | None = None
    """As the peer confirmed it."""
    created_at: float = 0
    deleted_at: float | None = None


@dataclass(slots=True)
class AgentLintState:
    """One of the agents at a peer's origin, which is known by its card."""

    card: FetchedCard
    call: int | None
    at: float
    interfaces: dict[tuple[str, str | None, str | None], Interface] = field(default_factory=dict)
    """Of all its cards: it may show each version its own."""
    emitted: set[str] = field(default_factory=set)
    has_answered: bool = False

    def nearness(self, url: str) -> int:
        """How much of a URL's path one of its interfaces accounts for."""
        path, bases = path_and_query(url)[0], (path_and_query(each.url)[0] for each in self.interfaces.values())
        return max((len(base) for base in bases if f"{path}/".startswith(f"{base.rstrip('/')}/")), default=-1)


@dataclass(slots=True)
class PeerLintState:
    tasks: Recent[str, TaskLintState]
    waiting: Recent[str, TaskLintState]
    """Those that need input."""
    webhooks: Recent[tuple[str | float, str], RegisteredWebhook]
    """By task, or by the time of the send that is to make one, and by config id."""
    agents: dict[str, AgentLintState] = field(default_factory=dict)
    """By the URL of the card."""
    variants: dict[tuple[str, str], Object] = field(default_factory=dict)
    """Its public cards, by the URL and the version that were asked for."""
    missing_card: tuple[int | None, float, str] | None = None

    def agent_at(self, url: str) -> AgentLintState | None:
        """Where two are as near, the one whose card came last."""
        if len(self.agents) < 2:
            return next(iter(self.agents.values()), None)
        return max(reversed(self.agents.values()), key=lambda agent: agent.nearness(url))


class RunLintState:
    def __init__(self, memory: int | None, keys: Sequence[Key]) -> None:
        self._memory = memory
        self.keys = keys
        self.peers: dict[str, PeerLintState] = {}
        self.credentials: Recent[str, tuple[str, str]] = Recent(memory)
        """By fingerprint: the peer and the origin that got it first."""

    def peer(self, name: str) -> PeerLintState:
        if name not in self.peers:
            self.peers[name] = PeerLintState(Recent(self._memory), Recent(self._memory), Recent(self._memory))
        return self.peers[name]


class ExpectedError(NamedTuple):
    """Something about a request for which the peer owes an error."""

    why: str
    errors: tuple[str, ...]
    """Those that would be right. Empty if any would."""
    if_served: LintRule | None
    if_other: LintRule | None


@dataclass(slots=True)
class EventContext:
    frame: Frame
    event: Event
    document: Json
    """As it was on the wire."""
    result: Json
    task: TaskLintState | None
    is_stale: bool


@dataclass(slots=True)
class StreamLintState:
    task_id: str | None = None
    state: str | None = None
    closed_by: str | None = None
    """The event after which it should have closed."""
    closed_at: float = 0
    knows_artifacts: bool = False
    contents: dict[str, int] | None = None
    """A digest of each artifact so far."""
    first_at: float = 0
    last_at: float = 0
    stamps: list[float] = field(default_factory=list)
    """The peer's first time, and its latest."""
    opened_on_old_news: bool = False
    """With the state in which the turn before it had stopped."""
    is_final: bool = False
    is_sse: bool = False
    is_incomplete: bool = False


class LintContext:
    """One call."""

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
        """The one that the request names."""
        state = self.task.state if self.task and not self.task.is_rewritten else None
        self.ended_as = state if phase(state) is Phase.TERMINAL else None
        """Set if that task had ended before this call began."""
        self.refusals: list[ExpectedError] = []
        self.stream = StreamLintState()
        self.webhook: RegisteredWebhook | None = None
        self.events = 0
        """How many came before the one being checked."""
        self.error: str | None = None
        self.is_a_replay_miss = False

    @property
    def reply(self) -> RecordedResponse | None:
        """The peer's own."""
        return self.exchange.original or (None if self.exchange.rewritten else self.exchange.reply)

    @property
    def status(self) -> int:
        return self.reply.status if self.reply else 0

    @property
    def is_new_task(self) -> bool:
        return self.method in op.SENDS and self.a2a_request.task_id is None

    @property
    def is_as_it_happened(self) -> bool:
        """Whether its timing is the peer's own."""
        return not (self.exchange.replayed or self.exchange.rewritten)

    def header(self, name: str) -> str:
        return header(self.exchange.request.headers, name)

    def reply_header(self, name: str) -> str:
        return header(self.reply.headers, name) if self.reply else ""

    def is_served_by(self, heard: EventContext) -> bool:
        """True once for a call: at its first event, if that is a result."""
        return not self.events and heard.event.kind not in ("error", "undecodable") and self.status < 300

    def owes(self, why: str, *errors: str, if_served: LintRule | None, if_other: LintRule | None) -> None:
        self.refusals.append(ExpectedError(why, errors, if_served, if_other))
