"""Puts a model's reply together from its body, or from the events of its stream."""

from dataclasses import dataclass, field
from typing import override

from a2atap.protocol.models.calls import ModelReply, ModelToolCall
from a2atap.util.values import Json, get_in

_MOST_TOKENS = 2**40  # so that sums of counts fit in a database's integers


@dataclass(slots=True)
class _ToolCallSoFar:
    id: str | None
    name: str
    arguments: Json
    pieces: list[str] = field(default_factory=list)


class ReplyBuilder:
    def __init__(self) -> None:
        self.error: str | None = None
        self._text: list[str] = []
        self._tool_calls: list[_ToolCallSoFar] = []
        self._by_key: dict[str, _ToolCallSoFar] = {}
        self._input_tokens: dict[str, int] = {}
        self._output_tokens: dict[str, int] = {}

    def add_text(self, text: str | None) -> None:
        if text:
            self._text.append(text)

    def add_tool_call(self, call: ModelToolCall, key: Json = None) -> None:
        """Adds a tool call. `key` is what later events call it, if its arguments are still to come."""
        self._by_key[str(key)] = so_far = _ToolCallSoFar(call.id, call.name, call.arguments)
        self._tool_calls.append(so_far)

    def add_arguments(self, key: Json, piece: str | None) -> None:
        """Adds a piece of JSON text to the arguments of a tool call that has been added."""
        if piece and (call := self._by_key.get(str(key))):
            call.pieces.append(piece)

    def has_tool_call(self, key: Json, call_id: str | None) -> bool:
        """Whether a call has been added. Its id counts too, since some servers give every call the same key."""
        call = self._by_key.get(str(key))
        return call is not None and call_id in (None, call.id)

    def clear_content(self) -> None:
        self._text, self._tool_calls, self._by_key = [], [], {}

    def count_tokens(self, usage: Json, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
        """Reads the counts that add up to the input and the output. A stream's counts are totals, so the last wins."""
        if not usage:
            return
        for counts, keys in ((self._input_tokens, inputs), (self._output_tokens, outputs)):
            for key in keys:
                if type(count := get_in(usage, key)) is int and 0 <= count < _MOST_TOKENS:
                    counts[key] = count or counts.get(key, 0)  # gateways write 0 for a count that they left out

    def build(self, documents: tuple[Json, ...]) -> ModelReply:
        tool_calls = tuple(
            ModelToolCall.of(call.id, call.name, "".join(call.pieces) or call.arguments) for call in self._tool_calls
        )
        tokens = [sum(counts.values()) if counts else None for counts in (self._input_tokens, self._output_tokens)]
        return ModelReply("".join(self._text), tool_calls, tokens[0], tokens[1], self.error, documents)


class FrameBuilder(ReplyBuilder):
    """Reads one event by itself. A piece of an earlier event's tool call becomes a call with no name."""

    @override
    def add_arguments(self, key: Json, piece: str | None) -> None:
        if piece and str(key) not in self._by_key:
            self.add_tool_call(ModelToolCall(None, "", {}), key)
        super().add_arguments(key, piece)
