"""Has the extensions that a card declares judged by their delegates."""

from collections.abc import Callable

from a2atap.client.delegates.config import Delegate, Delegates
from a2atap.client.delegates.verdicts import Verdict, judge
from a2atap.model.checks import Check, Status
from a2atap.protocol.cards.fields import extension_payload
from a2atap.util.values import Json, Object, list_at, string_at

_MAX_DECLARATIONS = 5
"""Of one extension in a card. Each starts a server, and the card may be a stranger's."""


async def check_card(card: Json, source: str, delegates: Delegates, mask: Callable[[str], str]) -> list[Check]:
    declared, checks = list_at(card, "capabilities", "extensions"), []
    for uri, delegate in delegates.items():
        entries = [each for each in declared if delegate.card_tool and string_at(each, "uri") == uri]
        if len(entries) > _MAX_DECLARATIONS:
            outcomes = [(Status.FAILED, f"the card declares it more than {_MAX_DECLARATIONS} times.")]
        else:
            outcomes = [await _outcome(entry, delegate, mask) for entry in entries]
        checks += [Check(f"{source}: the MCP delegate of {mask(uri)}", *outcome) for outcome in outcomes]
    idle = "the card declares no extension whose delegate has a card_validator_tool."
    return checks or [Check(f"{source}: MCP delegates", Status.SKIPPED, idle)]


async def _outcome(entry: Object, delegate: Delegate, mask: Callable[[str], str]) -> tuple[Status, str]:
    _, found = extension_payload(entry)
    if found is None:
        return Status.FAILED, "the card declares the extension with no params to judge."
    verdict, message = await judge(delegate, delegate.card_tool, {delegate.card_argument: found}, mask)
    return Status.PASSED if verdict is Verdict.OK else Status.FAILED, message
