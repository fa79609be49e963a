"""The breakpoints of a running tap, and the requests and events that wait for the user's decision."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count

from a2atap.model.action_catalog import READY_MADE
from a2atap.pipeline.breakpoints.editing import Editable
from a2atap.pipeline.breakpoints.rules import Breakpoint, Stage, parse_breakpoint
from a2atap.rewrite.actions import transport
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.parser import RuleParser
from a2atap.rewrite.rules import RewriteRule
from a2atap.util.errors import BadInput
from a2atap.util.values import Object

MAX_HELD = 100
MAX_BREAKPOINTS = 100
_SENT_COMPRESSED = (
    "the client has begun to get this stream compressed, so you can only release its events, or use drop or hang. "
    "To change a later event, edit the first one too."
)


@dataclass(frozen=True)
class Decision:
    """What the user chose. The default lets the item go as it is."""

    body: bytes | None = None
    """The edited body, with its secrets."""
    fault: RewriteRule | None = None
    releases_call: bool = False
    """True if nothing more of the call is to be held."""


@dataclass
class HeldItem:
    context: RewriteContext
    content: Editable
    event: int | None
    """Which event of the reply it is, counted from 1. None for a request."""
    has_sent_head: bool
    is_fixed: bool
    """True if the reply's bytes can no longer be changed."""
    at: float = field(default_factory=time.time)
    decision: asyncio.Future[Decision] = field(default_factory=asyncio.Future)

    def summary(self) -> Object:
        stage = Stage.REQUEST if self.event is None else Stage.REPLY
        return {"stage": stage, "event": self.event, "at": self.at, **self.content.summary}

    def refusal_of(self, fault: RewriteRule) -> str | None:
        """Returns why a fault makes no sense here, or None if it does."""
        method = self.context.a2a_request.method
        if not fault.action.can_act_on(method):
            return f"{fault.name} can't act on {self.content.summary['method']}."
        if self.is_fixed and fault.action.short_circuit not in (transport.drop, transport.hang):
            return _SENT_COMPRESSED
        if self.has_sent_head and fault.action.sets_status:
            return "the client has this reply's status already. Use error, cut or drop."
        return None


class BreakpointRegistry:
    def __init__(self, parser: RuleParser, warn_once: Callable[[str], None]) -> None:
        self._parser, self._warn_once = parser, warn_once
        self.breakpoints: dict[int, Breakpoint] = {}
        self.held: dict[int, HeldItem] = {}
        self._breakpoint_ids, self._item_ids = count(1), count(1)
        self._waiting = 0

    @property
    def is_active(self) -> bool:
        return any(each.is_on for each in self.breakpoints.values())

    def add(self, text: str) -> None:
        if len(self.breakpoints) >= MAX_BREAKPOINTS:
            raise BadInput(f"there can be at most {MAX_BREAKPOINTS} breakpoints. Remove one first.")
        parsed = parse_breakpoint(text, self._parser)
        self.breakpoints[next(self._breakpoint_ids)] = parsed

    def switch(self, number: int, is_on: bool) -> None:
        if number not in self.breakpoints:
            raise BadInput("that breakpoint has been removed.")
        self.breakpoints[number].is_on = is_on

    def remove(self, number: int) -> None:
        self.breakpoints.pop(number, None)

    def holds(self, stage: Stage, context: RewriteContext) -> bool:
        return any(each.holds(stage, context) for each in self.breakpoints.values())

    async def hold(
        self,
        context: RewriteContext,
        prepare: Callable[[], Awaitable[Editable]],
        event: int | None = None,
        *,
        has_sent_head: bool = False,
        is_compressed: bool = False,
    ) -> Decision:
        """Waits for the user's decision. If this is cancelled, the item is no longer listed."""
        if self._waiting >= MAX_HELD:
            self._warn_once(f"{MAX_HELD} calls are held at breakpoints, so further ones pass without stopping.")
            return Decision()
        number = next(self._item_ids)
        self._waiting += 1
        try:
            content = await prepare()
            if not self.is_active:  # everything was released meanwhile
                return Decision()
            self.held[number] = item = HeldItem(context, content, event, has_sent_head, has_sent_head and is_compressed)
            return await item.decision
        finally:
            self._waiting -= 1
            self.held.pop(number, None)

    def item(self, number: int) -> HeldItem:
        if number not in self.held or self.held[number].decision.done():
            raise BadInput("that is no longer held. It was let go, or its client has left.")
        return self.held[number]

    def release(
        self, number: int, text: str | None = None, *, whole_call: bool = False, is_confirmed: bool = False
    ) -> str | None:
        """Lets an item go, as `text` if that is given. For a doubtful edit, it only returns a warning to confirm."""
        item = self.item(number)
        body = None if text is None else item.content.restored(text)
        if body is not None and item.is_fixed:
            raise BadInput(_SENT_COMPRESSED)
        if body is not None and not is_confirmed and (warning := item.content.warning_about(body)):
            return warning
        self._decide(number, Decision(body, releases_call=whole_call))
        return None

    def faults_for(self, item: HeldItem) -> list[str]:
        """Returns the ready-made faults that make sense for an item."""
        return [name for name in READY_MADE if not item.refusal_of(self._parser.parse(name))]

    def inject(self, number: int, action: str) -> None:
        """Applies a rewrite action to the rest of an item's call."""
        item, fault = self.item(number), self._parser.parse(action, folder=None)
        if fault.when or (fault.times, fault.after, fault.chance) != (None, 0, 1):
            raise BadInput("a fault acts on this call alone, so leave out times, after, chance and when.")
        if refusal := item.refusal_of(fault):
            raise BadInput(refusal)
        self._decide(number, Decision(fault=fault, releases_call=True))

    def release_all(self) -> None:
        """Switches every breakpoint off and lets everything go, for when nobody is left to decide."""
        for each in self.breakpoints.values():
            each.is_on = False
        for number in list(self.held):
            self._decide(number, Decision(releases_call=True))

    def _decide(self, number: int, decision: Decision) -> None:
        if not (pending := self.held.pop(number).decision).done():
            pending.set_result(decision)
