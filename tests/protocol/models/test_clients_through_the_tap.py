"""One agent that asks with every official client, whole and streamed, is recorded and then replayed with no server."""

import json
import uuid

import pytest

from support.captured.model_clients import CLIENTS
from support.captured.models import Answer, model_server, pieces
from support.cli import Tap, a2atap
from support.recordings import on_disk

KEY, DUMMY_KEY = "sk-test-Zq4Xe19Wk7cJ2aV5fR68", "sk-none-00000000000000000000"
QUESTION = "Wie viel kostet es?"


def script(*_):
    """Never gives the same answer twice, and lets the key slip, a few letters to each event."""
    tools = [(f"call_{uuid.uuid4().hex}", "book", {"city": "Lisboa"})]
    return Answer(f"Zwölf € ({uuid.uuid4().hex[:6]})", tools, thinking=f"I saw {KEY} there.")


def ask_with_every_client(tap, url, key):
    """Each new key makes new clients, which find the tap in the environment."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"http_proxy": tap.proxy, "no_proxy": ""}.items():
            patch.setenv(name, value)
            patch.setenv(name.upper(), value)
        return [
            (client, ask(url, key, QUESTION, stream)) for client, ask in CLIENTS.items() for stream in (False, True)
        ]


def test_every_client_replays_offline_with_another_key():
    with model_server(script) as server, Tap("record", "--capture", "model", "--cassette", "c.jsonl") as tap:
        understood = ask_with_every_client(tap, server.url, KEY)
    assert tap.code == 0 and len(server.served) == 2 * len(CLIENTS)

    rows = json.loads(a2atap("query", "model_calls", "--json").stdout)
    assert [[row[field] for field in ("provider", "text", "reply", "tools", "input_tokens")] for row in rows] == [
        [client.split()[0], QUESTION, answer.text, [name for _, name, _ in answer.tools], 40]
        for client, answer in understood
    ]
    assert [piece for piece in [KEY, *pieces(f"I saw {KEY}")[3:-1]] if piece.encode() in on_disk()] == []

    with Tap("replay", "c.jsonl", "--offline", "--strict") as tap:
        assert ask_with_every_client(tap, server.url, DUMMY_KEY) == understood
    assert tap.code == 0
