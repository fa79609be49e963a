"""The probing of one interface: what its checks share, and the ways in which one can end."""

import uuid
from dataclasses import dataclass, field

from a2atap.client.a2a_client import CallResult
from a2atap.client.recorded_client import RecordedClient
from a2atap.lint.registry import Problem
from a2atap.lint.rules.refusals import is_ahead_of_the_agent
from a2atap.lint.state import NO_SUCH_TASK, FetchedCard
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason, Headers
from a2atap.probe.receiver import Receiver
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget, user_message
from a2atap.util.values import Object

FIXED_TEXT = "This is a conformance probe from a2atap. Please reply with one word, and take no action."

_MOST_SILENCES = 2
_ASKS_FOR_CREDENTIALS = ("UNAUTHENTICATED", "PERMISSION_DENIED")


class Skipped(Exception):
    """The check does not apply, or what it needs did not come about."""


class Failed(Exception):
    """A call that had to work did not. No rule says so, since an error is a legal answer."""


class Doubtful(Exception):
    """The spec allows what the agent did, but it is more likely broken than meant."""


@dataclass(frozen=True)
class Settings:
    text: str = FIXED_TEXT
    slow_text: str = FIXED_TEXT
    push_url: str | None = None
    hears_push_url: bool = False
    """Whether that URL leads to the probe's own receiver."""


@dataclass
class ProbeContext:
    visit: RecordedClient
    card: FetchedCard
    target: RequestTarget
    settings: Settings
    receiver: Receiver | None = None
    first: CallResult | None = None
    """The answer to the first message."""
    problems: list[Problem] = field(default_factory=list)
    """What only the probe can know, such as that a push never came."""
    dead_end: str | None = None
    """Why there is no point in further checks."""
    unfinished: dict[str, None] = field(default_factory=dict)
    """The tasks to cancel afterwards."""
    configs: list[tuple[str, str]] = field(default_factory=list)
    """The push configs to delete afterwards, each after its task."""
    inline_webhooks: list[tuple[str, str]] = field(default_factory=list)
    """The URLs that came with a message, each after its task."""
    wraps_configs: bool = False
    """On 0.3 REST, the Python SDKs want the whole of gRPC's request, where the proto has the bare config."""
    _silences: int = 0

    async def call(self, method: str, params: Object, headers: Headers | None = None) -> CallResult:
        outcome = await self.visit.call(self.target, method, params, headers)
        if (task_id := outcome.task_id) and outcome.state:
            if phase(outcome.state) is Phase.TERMINAL:
                self.unfinished.pop(task_id, None)
            elif method in op.SENDS:
                self.unfinished[task_id] = None
        return self.heard(outcome)

    def heard(self, outcome: CallResult) -> CallResult:
        is_silent = outcome.ended is EndReason.CLIENT_CLOSED and not outcome.events
        self._silences += is_silent
        if outcome.ended is EndReason.UNREACHABLE or self._silences >= _MOST_SILENCES:
            self.dead_end = "the interface does not answer"
        if is_silent or outcome.ended is EndReason.UNREACHABLE:
            raise Failed(f"{outcome.a2a_request.method} at {outcome.request.url} got {outcome.reason}.")
        return outcome

    async def result(self, method: str, params: Object) -> CallResult:
        return succeeded(await self.call(method, params))

    async def refusal(self, method: str, params: Object, headers: Headers | None = None) -> CallResult:
        return judged(await self.call(method, params, headers))

    def message(self, text: str | None = None, configuration: Object | None = None, **ids: str | None) -> Object:
        message = user_message([{"text": text or self.settings.text}], **ids)
        return {"message": message, **({"configuration": configuration} if configuration else {})}

    @property
    def task_id(self) -> str:
        if not (self.first and self.first.task_id):
            raise Skipped("the first message made no task")
        return self.first.task_id

    @property
    def finished_task_id(self) -> str:
        if self.task_id and self.first and phase(self.first.state) is not Phase.TERMINAL:
            raise Skipped("the first message's task did not end")
        return self.task_id

    async def liveliest_task_id(self) -> str:
        """A peer may forget or refuse a config once its task has ended."""
        try:
            return await self.running_task_id()
        except Skipped:
            return self.task_id

    async def running_task_id(self) -> str:
        outcome = await self.result(op.SEND, self.message(self.settings.slow_text, {"returnImmediately": True}))
        if outcome.task_id is None or phase(outcome.state) is Phase.TERMINAL:
            raise Skipped(TOO_QUICK)
        return outcome.task_id

    def needs(self, capability: str) -> None:
        if not self.card.declares(capability):
            raise Skipped(f"the card does not declare {capability}")

    def needs_1_0(self) -> None:
        if self.target.dialect.version != "1.0":
            raise Skipped("0.3 does not have it")


TOO_QUICK = "no task ran for long enough; give a message that takes a while with --slow-text"


def no_such_task() -> str:
    return f"{NO_SUCH_TASK}-{uuid.uuid4().hex[:8]}"


def wants_credentials(outcome: CallResult) -> bool:
    return outcome.status in (401, 403) or outcome.error in _ASKS_FOR_CREDENTIALS


def judged(outcome: CallResult) -> CallResult:
    """For a call that should be refused. If the agent answered it, the rules say whether rightly."""
    if is_ahead_of_the_agent(outcome.status, outcome.error):
        raise Skipped(f"it got {outcome.trouble}, which says nothing of this check")
    if 300 <= outcome.status < 400:
        if outcome.a2a_request.dialect.binding == "rest" and outcome.a2a_request.method not in op.METHODS:
            raise Skipped(f"it got {outcome.trouble}")  # as a web framework may, for a route that it lacks
        raise Failed(f"{outcome.a2a_request.method} got {outcome.trouble}.")
    return outcome


def succeeded(outcome: CallResult) -> CallResult:
    if outcome.trouble:
        hint = " Give credentials with --header." * wants_credentials(outcome)
        raise Failed(f"{outcome.a2a_request.method} got {outcome.trouble.rstrip('.')}.{hint}")
    return outcome
