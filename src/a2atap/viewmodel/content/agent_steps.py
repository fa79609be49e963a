"""Reads the parts in which a framework reports its agent's own steps: thoughts, function calls and code."""

from a2atap.util import jsontext
from a2atap.util.values import Json, get_in, object_at, string_at

_KEY_PREFIXES = ("adk_", "kagent_")
"""Google's ADK marks a part in its metadata. kagent sends the same parts with a prefix of its own."""


def is_thought(part: Json) -> bool:
    return _mark(part, "thought") is True or get_in(part, "metadata", "type") == "thinking"  # the latter is Pydantic AI


def describe_step(part: Json) -> str | None:
    """Return a data part as a call, a result or code. Returns None if it is not one, or has an unknown shape."""
    step = {name: value for name, value in object_at(part, "data").items() if name != "id" and value is not None}
    shown: tuple[str, ...]
    name = string_at(step, "name") or string_at(step, "toolType")
    match _mark(part, "type"):
        case "function_call" | "tool_call" if name and isinstance(step.get("args", {}), dict):
            arguments = ", ".join(f"{key}={jsontext.dump(value)}" for key, value in step.get("args", {}).items())
            text = f"calls {name}({arguments})" + (", long-running" if _mark(part, "is_long_running") is True else "")
            shown = ("name", "toolType", "args")
        case "function_response" | "tool_response" if name:
            response = step.get("response")
            # ADK wraps a result that is not an object.
            result = response["result"] if isinstance(response, dict) and [*response] == ["result"] else response
            text, shown = f"{name} returned {jsontext.dump(result)}", ("name", "toolType", "response")
        case "executable_code" if code := string_at(step, "code"):
            language = (string_at(step, "language") or "").lower().removesuffix("language_unspecified")
            text, shown = f"runs {language or 'code'}:\n{code.rstrip()}", ("code", "language")
        case "code_execution_result" if outcome := string_at(step, "outcome"):
            output = step.get("output")
            text = f"the code ended {outcome.removeprefix('OUTCOME_').lower().replace('_', ' ')}"
            text, shown = f"{text}:\n{str(output).rstrip()}" if output else text, ("outcome", "output")
        case _:
            return None
    rest = {key: value for key, value in step.items() if key not in shown}
    return f"{text}  {jsontext.dump(rest)}" if rest else text


def _mark(part: Json, name: str) -> Json:
    metadata = object_at(part, "metadata")
    return next((metadata[prefix + name] for prefix in _KEY_PREFIXES if prefix + name in metadata), None)
