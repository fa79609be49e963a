"""What the scripted model says. Like a real one, it words its replies and invents its ids anew each time."""

import json
import random
import re
import secrets

from support.captured.models import Answer

_OPENINGS = ("Find", "Please find", "Look for", "I need", "Kindly get me", "Search for")
_CLOSINGS = ("All set", "Here is the plan", "Good news", "Done", "This will suit you")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_LONGEST_CONVERSATION = 16_000

_conversations = {}
"""By the id of the last answer, for the clients of OpenAI's Responses that send only what is new."""


def answer(path, body):
    messages = next(body[key] for key in ("messages", "contents", "input") if key in body)
    heard = _conversations.get(body.get("previous_response_id"), "") + json.dumps(messages)
    if len(heard) > _LONGEST_CONVERSATION:
        return 400, (), [b"The conversation has outgrown the script, so the agent is probably in a loop."]
    id = secrets.token_hex(12)
    _conversations[f"resp_{id}"] = heard
    if "response_format" in body:
        text, calls = _structured_decision(heard, body["response_format"]), []
    else:
        text, calls = _decide(
            heard, {tool["name"]: tool for tool in _having("name", body.get("toolConfig") or body["tools"])}
        )
    tokens = {"input_tokens": len(heard) // 4, "output_tokens": len(json.dumps([text, calls])) // 4}
    calls = [(f"call_{id}", *call) for call in calls]
    return Answer(text, calls, id=id, cached_tokens=0, reasoning_tokens=0, **tokens)


def _decide(heard, tools):
    """Ask for the weather if there is a tool for it, then for a room, then answer the hotel's question, then sum up."""
    forecast = re.search(r"Sunny in \w+", heard)
    if "weather" in tools and not forecast:
        return "", [("weather", {"city": "Lisbon"})]
    if offer := re.search(r"Casa do Rio, \d+ nights", heard):
        return f"{random.choice(_CLOSINGS)}: {offer[0]}." + (f" {forecast[0]}." if forecast else ""), []
    request = f"{random.choice(_OPENINGS)} a room in Lisbon" + (" for 3 nights" if "how many nights" in heard else "")
    name = next(name for name in tools if name != "weather")
    return "", [(name, _arguments(tools[name], request, heard))]


def _arguments(tool, request, heard):
    """Fill in whichever parameters a framework gives its tool for delegating."""
    arguments = {}
    for parameter in next(_having("properties", tool))["properties"]:
        if parameter in ("text", "message", "objective"):
            arguments[parameter] = request
        elif parameter == "agent_name":
            arguments[parameter] = "hotels"
        elif parameter == "operation":
            arguments[parameter] = "send_message"
        elif parameter == "endpoint":
            arguments[parameter] = re.search(r"http://[\d.]+:\d+", tool["description"])[0]
        elif found := re.search(rf"{parameter.replace('_', '_?')}\W+({_UUID})", heard, re.IGNORECASE):
            arguments[parameter] = found[1]
    return arguments


def _structured_decision(heard, schema):
    """CrewAI offers no tool. It asks for an object that says whether to delegate, and to whom."""
    text, calls = _decide(heard, {"delegate": {"properties": ["message"]}})
    peers = [choice["const"] for choice in _having("const", schema)]
    return json.dumps({"a2a_ids": peers, "is_a2a": bool(calls), "message": text or calls[0][1]["message"]})


def _having(key, value):
    """The outermost objects that have a key, however a provider nests them."""
    if isinstance(value, dict) and key in value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _having(key, inner)
