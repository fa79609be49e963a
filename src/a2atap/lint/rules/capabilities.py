"""What a card says that its agent can do, against what the agent does."""

from a2atap.lint.registry import CLIENT, ERROR, PEER, WARNING, LintRule, Problems, on_event, on_request
from a2atap.lint.rules.refusals import WRONG_ERROR
from a2atap.lint.state import EventContext, LintContext
from a2atap.protocol import operations as op
from a2atap.protocol.routing.webhooks import webhook_in

UNMET = LintRule(
    "card/capability-unmet",
    WARNING,
    PEER,
    ("3.3.4", "5.5.2"),
    "A peer refuses as unsupported what its card declares.",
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

_NEEDS = {
    **dict.fromkeys(op.STREAMS, ("streaming", "UnsupportedOperation")),
    **dict.fromkeys(op.PUSH_CONFIGS, ("pushNotifications", "PushNotificationNotSupported")),
    op.GET_EXTENDED_CARD: ("extendedAgentCard", "UnsupportedOperation"),
}


@on_request(*_NEEDS)
def _asked(watch: LintContext) -> Problems:
    (capability, error), card = _NEEDS[watch.method], watch.card
    if card and not card.declares(capability):
        yield IGNORED(f"The client called {watch.method}, and the card does not declare {capability}", capability)
        right = (error,) if watch.version == "1.0" else ()
        watch.owes(f"the card does not declare {capability}", *right, if_served=UNDECLARED, if_other=WRONG_ERROR)


@on_request(*op.SENDS)
def _inline_webhook(watch: LintContext) -> Problems:
    if (card := watch.card) and webhook_in(watch.a2a_request) and not card.declares("pushNotifications"):
        yield IGNORED("The message has a webhook, and the card does not declare pushNotifications", "pushNotifications")


@on_event(*_NEEDS, op.SEND)
def _refused(watch: LintContext, heard: EventContext) -> Problems:
    error, card = heard.event.error, watch.card
    if error is None or card is None or watch.events or watch.refusals:
        return
    capability, its_error = _NEEDS.get(watch.method, ("", ""))
    if error == "PushNotificationNotSupported":
        capability = "pushNotifications"
    elif error not in (its_error, "MethodNotFound") or (watch.method in op.STREAMS and watch.a2a_request.task_id):
        return  # the task may have ended unseen, which has the same error
    if capability and card.declares(capability):
        yield UNMET(f"The card declares {capability}, and {watch.method} was answered with {error}", capability)
