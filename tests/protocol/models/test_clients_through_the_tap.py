"""One agent that asks with every official client, whole and streamed, is recorded and then replayed with no server."""

import json
import sys
import uuid
from pathlib import Path

from support import model_clients
from support.cli import a2atap
from support.models import Answer, model_server, pieces

KEY, DUMMY_KEY = "sk-test-Zq4Xe19Wk7cJ2aV5fR68", "sk-none-00000000000000000000"
QUESTION = "Wie viel kostet es?"


def script(*_):
    """Never gives the same answer twice, and lets the key slip, a few letters to each event."""
    tools = [(f"call_{uuid.uuid4().hex}", "book", {"city": "Lisboa"})]
    return Answer(f"Zwölf € ({uuid.uuid4().hex[:6]})", tools, thinking=f"I saw {KEY} there.")


def test_every_client_replays_offline_with_another_key():
    with model_server(script) as server:
        agent = ["--", sys.executable, model_clients.__file__, server.url]
        live = a2atap("record", "--capture", "model", "--cassette", "c.jsonl", *agent, KEY, QUESTION)
    assert live.returncode == 0, live.stderr
    understood = [json.loads(line) for line in live.stdout.splitlines()]
    assert len(understood) == len(server.served) == 2 * len(model_clients.CLIENTS)

    rows = json.loads(a2atap("query", "model_calls", "--json").stdout)
    assert [[row[field] for field in ("provider", "text", "reply", "tools", "input_tokens")] for row in rows] == [
        [client.split()[0], QUESTION, text, [name for _, name, _ in tools], 40]
        for client, _, text, tools, *_ in understood
    ]
    on_disk = b"".join(file.read_bytes() for file in Path().glob("*.*"))
    assert [piece for piece in [KEY, *pieces(f"I saw {KEY}")[3:-1]] if piece.encode() in on_disk] == []

    again = a2atap("replay", "c.jsonl", "--offline", "--strict", *agent, DUMMY_KEY, QUESTION)
    assert (again.returncode, again.stdout) == (0, live.stdout), again.stderr
