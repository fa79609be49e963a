"""The state that lint checks keep from call to call, about a run and its peers, agents and tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from a2atap.analysis.records import Call
from a2atap.lint.answer_state import AnswerLintState, Caller, Question
from a2atap.lint.fetched_card import FetchedCard
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import Interface
from a2atap.protocol.cards.signatures import Key
from a2atap.protocol.decode.requests import path_and_query
from a2atap.util.values import Object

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
