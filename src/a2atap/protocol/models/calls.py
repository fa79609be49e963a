"""The normal form of a model call, which is the same for every provider."""

from dataclasses import dataclass

from a2atap.util import jsontext
from a2atap.util.values import Json


@dataclass(frozen=True, slots=True)
class ModelToolCall:
    """A model's request that its caller run a tool."""

    id: str | None
    """Gemini and Ollama may give none."""
    name: str
    arguments: Json
    """Parsed, unless the model wrote something that is not JSON."""

    @classmethod
    def of(cls, call_id: str | None, name: str | None, arguments: Json) -> "ModelToolCall":
        """Takes the arguments as an object or as JSON text, since providers differ."""
        try:
            parsed = jsontext.parse(arguments) if arguments and isinstance(arguments, str) else arguments
        except ValueError:
            parsed = arguments
        return cls(call_id, name or "", parsed or {})


@dataclass(frozen=True, slots=True)
class ModelMessage:
    role: str
    """system, user, assistant or tool. Each result of a tool is a message of its own."""
    text: str = ""
    tool_calls: tuple[ModelToolCall, ...] = ()
    tool_call_id: str | None = None
    """For a tool's result: the call that it answers."""


@dataclass(frozen=True, slots=True)
class ModelRequest:
    provider: str
    model: str | None
    messages: tuple[ModelMessage, ...]
    """Empty for a call that is not a conversation, such as one for embeddings."""
    is_stream: bool
    document: Json
    """The body, or None if it is not JSON."""

    @property
    def text(self) -> str:
        """The text of the last user or tool message."""
        return next((each.text for each in reversed(self.messages) if each.role in ("user", "tool")), "")


@dataclass(frozen=True, slots=True)
class ModelReply:
    text: str = ""
    """The text of the first choice, without the model's reasoning."""
    tool_calls: tuple[ModelToolCall, ...] = ()
    input_tokens: int | None = None
    """All tokens of the prompt, including those read from or written to a cache. None if the reply doesn't say."""
    output_tokens: int | None = None
    """All generated tokens, including those of reasoning."""
    error: str | None = None
    documents: tuple[Json, ...] = ()
    """The JSON of the body, or of each event."""
