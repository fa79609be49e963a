"""Finds the recorded call for a live MCP request, with the matcher that all captured kinds share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from a2atap.model.traffic import Request
from a2atap.protocol.mcp.messages import CALL_TOOL, INITIALIZE, McpMessage
from a2atap.replay.captured.calls import CassetteCall
from a2atap.replay.captured.content import RequestContent, as_values, content_of
from a2atap.replay.captured.matcher import CapturedContext, RequestMatcher
from a2atap.replay.captured.responses import is_whole
from a2atap.replay.matching.misses import Miss
from a2atap.replay.mcp.choice import CallChooser, ToolHistory
from a2atap.replay.mcp.recorded import RecordedMcpCall
from a2atap.util.values import Object, object_at

# These describe the client, and not what it asks for. Trace context is left out of every kind of call.
_ABOUT_THE_CLIENT = (
    "progressToken",
    *(f"io.modelcontextprotocol/{name}" for name in ("clientInfo", "clientCapabilities", "logLevel")),
)


class McpCallMatcher:
    def __init__(
        self, calls: Sequence[RecordedMcpCall], exchanges: Mapping[int, CassetteCall], context: CapturedContext
    ) -> None:
        self._exchanges, self._context = exchanges, context
        self._matcher = RequestMatcher(context)
        self._contents: dict[CassetteCall, RequestContent] = {}
        self._equal: defaultdict[str, list[RecordedMcpCall]] = defaultdict(list)
        self._equal_if_masked: defaultdict[str, list[RecordedMcpCall]] = defaultdict(list)
        self._masked_texts: dict[CassetteCall, str] = {}
        keys = {}
        for recorded in calls:
            captured = replace(exchanges[recorded.call.key])  # a copy, since a batch has several calls
            content = content_of_message(exchanges[recorded.opened_by].request.url, recorded.call.request)
            self._contents[captured] = content
            keys[recorded] = self._masked_texts[captured] = content.relaxed(context.normalizer).text
            self._equal[content.text].append(recorded)
            self._equal_if_masked[keys[recorded]].append(recorded)
        for captured in sorted(self._contents, key=lambda each: each.is_onward):
            self._matcher.add(captured, self._contents[captured])
        self._chooser = CallChooser(keys, strict=context.strict)

    def match(
        self, peer: str, variants: Sequence[tuple[str, McpMessage]], history: ToolHistory
    ) -> RecordedMcpCall | Miss:
        """`variants` are the server's URL and the request, under each set of known secrets."""
        label, contents = label_of_message(variants[0][1]), [content_of_message(*each) for each in variants]
        found = self._matcher.match(peer, label, contents, may_repeat=True)
        if isinstance(found, Miss):
            return found
        # The matcher has found what was asked for. Which of the equal calls answers depends on the session.
        groups = [self._equal[each.text] for each in contents if each.text in self._equal]
        for equal in (*groups[:1], self._equal_if_masked[self._masked_texts[found]]):
            own = [each for each in equal if not self._exchanges[each.call.key].is_onward]
            if chosen := self._chooser.take(own or equal, history):
                break
        else:
            return Miss(peer, label, f"repeats {found} more often than was recorded, and --strict is on.")
        captured = self._exchanges[chosen.call.key]
        if not (chosen.call.answer or (is_whole(chosen.exchange) and chosen.is_whole)):
            return Miss(peer, label, f"is {captured}, whose reply was past a limit, and is not whole in the cassette.")
        return chosen

    def compare_answers(
        self, peer: str, label: str, call: RecordedMcpCall, recorded: McpMessage, variants: Sequence[McpMessage]
    ) -> Miss | None:
        """Compares what the client answered to a server's request with what it answered in the recording."""
        captured, matcher = replace(self._exchanges[call.call.key]), RequestMatcher(self._context)
        url = self._exchanges[call.opened_by].request.url
        matcher.add(captured, content_of_message(url, recorded))
        found = matcher.match(peer, label, [content_of_message(url, each) for each in variants], may_repeat=True)
        return found if isinstance(found, Miss) else None


def label_of_message(message: McpMessage) -> str:
    name = message.params.get("name") if message.method == CALL_TOOL else None
    return f"{message.method} {name}" if isinstance(name, str) else str(message.method)


def content_of_message(url: str, message: McpMessage) -> RequestContent:
    return replace(content_of(Request("POST", url)), body=as_values(_significant(message)))


def _significant(message: McpMessage) -> Object:
    if message.is_answer:
        return {key: message.document[key] for key in ("result", "error") if key in message.document}
    if message.method == INITIALIZE:  # the server picks the version, and the client can refuse it
        return {"method": message.method}
    meta = {key: value for key, value in object_at(message.params, "_meta").items() if key not in _ABOUT_THE_CLIENT}
    params = message.params | {"_meta": as_values(meta)}
    # Clients differ in whether they send an empty `arguments` or a null `cursor`.
    given = {key: value for key, value in params.items() if value not in (None, {})}
    return {"method": message.method, "params": given}
