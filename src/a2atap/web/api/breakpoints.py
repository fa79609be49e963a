"""The Break page: what is held, the breakpoints and the rewrites. Each endpoint is a control command of the tap."""

from dataclasses import dataclass, field
from typing import Literal

from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.values import Json
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, Router

router = Router()


@dataclass(frozen=True)
class BreakState:
    tap: Literal["none", "running", "ended"]
    held: Json = field(default_factory=list)
    breakpoints: Json = field(default_factory=list)
    peers: Json = field(default_factory=list)


class ById(Input):
    id: int


class Release(ById):
    text: str | None = None
    whole_call: bool = False
    is_confirmed: bool = False


class Fault(ById):
    action: str


class NewBreakpoint(Input):
    text: str


class BreakpointSwitch(ById):
    is_on: bool


class OfPeer(Input):
    peer: str


class RewriteSwitch(OfPeer):
    name: str
    is_on: bool


def _order(context: WebContext, **command: Json) -> Json:
    if context.tap is None:
        raise BadInput("no tap is running. Start one with `a2atap record --web`.")
    return context.tap.order(**command)


@router.get("break")
def state(context: WebContext) -> BreakState:
    if context.tap is None:
        return BreakState("none")
    try:
        return BreakState("running", *(_order(context, **{name: None}) for name in ("held", "breakpoints", "peers")))
    except Unavailable:
        return BreakState("ended")


@router.get("break/item")
def item(context: WebContext, given: ById) -> Json:
    return _order(context, held_item=given.id)


@router.post("break/release")
def release(context: WebContext, given: Release) -> Json:
    """Returns a warning if the edit has to be confirmed first."""
    return {"warning": _order(context, release={"number": given.id, **given.model_dump(exclude={"id"})})}


@router.post("break/inject")
def inject(context: WebContext, given: Fault) -> None:
    _order(context, inject=[given.id, given.action])


@router.post("break/add")
def add(context: WebContext, given: NewBreakpoint) -> None:
    _order(context, add_breakpoint=given.text)


@router.post("break/switch")
def switch(context: WebContext, given: BreakpointSwitch) -> None:
    _order(context, switch_breakpoint=[given.id, given.is_on])


@router.post("break/remove")
def remove(context: WebContext, given: ById) -> None:
    _order(context, remove_breakpoint=given.id)


@router.get("rewrites")
def rewrites(context: WebContext, given: OfPeer) -> Json:
    return list(_order(context, rules=given.peer).items())


@router.post("rewrites/switch")
def switch_rewrite(context: WebContext, given: RewriteSwitch) -> None:
    _order(context, switch=[given.peer, given.name, given.is_on])
