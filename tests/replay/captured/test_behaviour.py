"""`a2atap diff` on captured calls."""

import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from a2atap.cassette.writer import write_cassette
from a2atap.model.traffic import CallKind, Request
from a2atap.replay.diff import compare
from support.captured.replay import JSON, call, cassette_with, chat
from support.cli import a2atap
from support.traffic import encode, result, rpc

ORDER = str(uuid.uuid4())


def run(prompt=f"Refund {ORDER} on 2026-05-11", answer="done", amount=1, rate="1.10", status=200, **setup):
    """A run whose ids, ports and chunks are its own."""
    call_id, port = f"call_{uuid.uuid4().hex}", 1024 + uuid.uuid4().int % 60000
    tool_calls = [{"id": call_id, "function": {"name": "rate", "arguments": "{}"}}]
    pieces = answer[: port % 3], answer[port % 3 :]
    blocks = [b"data: " + encode({"choices": [{"index": 0, "delta": {"content": each}}]}) + b"\n\n" for each in pieces]
    asked = rpc("tools/call", {"name": "rate", "arguments": {"amount": amount}, "_meta": {"progressToken": port}}, port)
    answered = result({"content": [{"type": "text", "text": rate}]}, port)
    return cassette_with(
        call(chat(prompt), encode({"id": f"chatcmpl-{port}", "choices": [{"message": {"tool_calls": tool_calls}}]})),
        call(Request("POST", f"http://tools:{port}/mcp", JSON, encode(asked)), answered, kind=CallKind.MCP),
        call(chat(f"run_id: {uuid.uuid4()}", {"role": "tool", "tool_call_id": call_id, "content": "ok"}), blocks),
        call(Request("GET", f"http://api:{port}/stock"), b"{}", status),
        **setup,
    )


def drift(new, **options):
    return [(each.kind, *(one.path for one in each.differences)) for each in compare(run(), new, **options).drifts]


def test_ids_ports_and_chunks_are_no_drift():
    assert drift(run()) == []


@pytest.mark.parametrize(
    "change, found",
    [
        ({"prompt": f"Refund {uuid.uuid4()} on 2026-05-11"}, ("model call", "$.request.messages[0].content")),
        ({"answer": "failed"}, ("model call", "$.reply.text")),
        ({"amount": 2}, ("tool call", "$.request.params.arguments.amount")),
        ({"rate": "1.20"}, ("tool call", "$.reply.content[0].text")),
        ({"status": 500}, ("HTTP call", "$.status")),
    ],
)
def test_a_change_is_found_and_its_path_can_be_ignored(change, found):
    assert drift(run(**change)) == [found]
    assert drift(run(**change), ignore=[found[1]]) == []


def test_the_command_takes_masks_and_names_what_it_could_not_compare():
    write_cassette(run(), Path("a.jsonl"))
    new = run(f"Refund {ORDER} on 2026-05-12", capture=(CallKind.MODEL,))
    write_cassette(replace(new, captured=new.captured[::2]), Path("b.jsonl"))
    plain, masked = (a2atap("diff", "a.jsonl", "b.jsonl", *flags) for flags in ((), ("--mask", "date")))
    assert (plain.returncode, masked.returncode) == (1, 0)
    assert "model call to api.openai.com" in plain.stdout and "2026-05-12" in plain.stdout
    assert "Only one of the two runs captured http and mcp calls" in masked.stderr
