"""What the scripted model says. Like a real one, it words its replies and invents its ids anew each time."""

import json
import random
import re
import secrets
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException

_MOST_TOKENS = 4000
_OPENINGS = ("Find", "Please find", "Look for", "I need", "Kindly get me", "Search for")
_CLOSINGS = ("All set", "Here is the plan", "Good news", "Done", "This will suit you")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@dataclass
class Reply:
    """Either a text, or a call of a tool."""

    text: str = ""
    tool: str = ""
    arguments: dict = field(default_factory=dict)
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    input_tokens: int = 0

    @property
    def content(self):
        return json.dumps(self.arguments) if self.tool else self.text

    @property
    def pieces(self):
        return re.findall(r".{1,12}", self.content)

    @property
    def output_tokens(self):
        return len(self.content) // 4


def reply_to(messages, tools):
    """Ask for the weather if there is a tool for it, then for a room, then answer the hotel's question, then sum up."""
    heard, offered = json.dumps(messages, ensure_ascii=False), json.dumps(tools)
    tokens = len(heard + offered) // 4
    if tokens > _MOST_TOKENS:
        raise HTTPException(400, "The conversation has outgrown the script, so the agent is probably in a loop.")
    forecast = re.search(r"Sunny in \w+", heard)
    if "weather" in tools and not forecast:
        return Reply(tool="weather", arguments={"city": "Lisbon"}, input_tokens=tokens)
    if offer := re.search(r"Casa do Rio, \d+ nights", heard):
        text = f"{random.choice(_CLOSINGS)}: {offer[0]}." + (f" {forecast[0]}." if forecast else "")
        return Reply(text, input_tokens=tokens)
    request = f"{random.choice(_OPENINGS)} a room in Lisbon" + (" for 3 nights" if "how many nights" in heard else "")
    name = next(name for name in tools if name != "weather")
    return Reply(tool=name, arguments=_arguments(tools[name], request, heard), input_tokens=tokens)


def _arguments(tool, request, heard):
    """Fill in whichever parameters a framework gives its tool for delegating."""
    arguments = {}
    for parameter in tool["parameters"]:
        if parameter in ("text", "request", "message", "task", "objective"):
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


def structured_reply_to(messages, schema):
    """CrewAI offers no tool. It asks for an object that says whether to delegate, and to whom."""
    peers = re.findall(r'"(http://[^"]+)"', json.dumps(schema))
    reply = reply_to(messages, {"delegate": {"parameters": ["message"]}})
    decision = {"a2a_ids": peers, "is_a2a": bool(reply.tool), "message": reply.arguments.get("message", reply.text)}
    return Reply(json.dumps(decision), input_tokens=reply.input_tokens)
