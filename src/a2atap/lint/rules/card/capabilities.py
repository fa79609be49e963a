"""Rules that compare the capabilities in a card with what the client asks for and the agent does."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import CLIENT, ERROR, PEER, WARNING, LintRule, Problems, on_event, on_request
from a2atap.lint.rules.wire.refusals import WRONG_ERROR
from a2atap.protocol import operations as op
from a2atap.protocol.routing.webhooks import webhook_in

UNMET = LintRule(
    "card/capability-unmet",
    WARNING,
    PEER,
    ("3.3.4", "5.5.2"),
    "A peer refuses an operation as unsupported, although its card declares the capability.",
    "Implement it, or take it out of the card's capabilities.",
)
UNDECLARED = LintRule(
    "card/capability-undeclared",
    ERROR,
    PEER,
    ("3.3.4", "5.5.2"),
    "A peer serves an operation whose capability its card does not declare.",
    "Declare the capability, since clients won't use it otherwise; or refuse the operation.",
    WARNING,
)
IGNORED = LintRule(
    "card/capability-ignored",
    WARNING,
    CLIENT,
    ("3.3.4", "5.5.2"),
    "A client asks for something that the peer's card does not declare.",
    "Read the card's capabilities first, and fall back to SendMessage and polling.",
)

_CAPABILITY_AND_ERROR = {
    **dict.fromkeys(op.STREAMS, ("streaming", "UnsupportedOperation")),
    **dict.fromkeys(op.PUSH_CONFIGS, ("pushNotifications", "PushNotificationNotSupported")),
    op.GET_EXTENDED_CARD: ("extendedAgentCard", "UnsupportedOperation"),
}


@on_request(*_CAPABILITY_AND_ERROR)
def _undeclared_capability(ctx: LintContext) -> Problems:
    capability, error = _CAPABILITY_AND_ERROR[ctx.method]
    if ctx.card and not ctx.card.declares(capability):
        yield IGNORED(f"The client called {ctx.method}, and the card does not declare {capability}", capability)
        errors = (error,) if ctx.version == "1.0" else ()
        ctx.expect_error(f"the card does not declare {capability}", *errors, if_served=UNDECLARED, if_other=WRONG_ERROR)


@on_request(*op.SENDS)
def _inline_webhook(ctx: LintContext) -> Problems:
    if (card := ctx.card) and webhook_in(ctx.a2a_request) and not card.declares("pushNotifications"):
        yield IGNORED("The message has a webhook, and the card does not declare pushNotifications", "pushNotifications")


@on_event(*_CAPABILITY_AND_ERROR, op.SEND)
def _unmet_capability(ctx: LintContext, received: EventContext) -> Problems:
    error, card = received.event.error, ctx.card
    if error is None or card is None or ctx.events or ctx.expected_errors:
        return
    capability, unsupported_error = _CAPABILITY_AND_ERROR.get(ctx.method, ("", ""))
    if error == "PushNotificationNotSupported":
        capability = "pushNotifications"
    elif error not in (unsupported_error, "MethodNotFound") or (ctx.method in op.STREAMS and ctx.a2a_request.task_id):
        return  # a task that has ended without our seeing it gives the same error
    if capability and card.declares(capability):
        yield UNMET(f"The card declares {capability}, and {ctx.method} was answered with {error}", capability)
