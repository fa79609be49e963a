"""Traffic that is not A2A passes as it is and is not stored, but its secrets are kept out of what is."""

import gzip

import pytest

from support.cli import Tap, forward
from support.recordings import on_disk, rows
from support.sockets.network import ask, through
from support.sockets.scripted import begin, scripted
from support.traffic import JSON, Step, encode, send, task

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def test_keys_in_queries_and_token_exchanges_are_learnt():
    secrets = in_get, in_post, in_form, in_json, granted, zipped = [f"k{n}-9f8e7d6c5b4a392{n}" for n in range(6)]
    grant, large = encode({"access_token": granted}), encode({"filler": "x" * 200_000})
    others = [
        Step(None, [large], path=f"/v1/models?key={in_get}"),
        Step({"prompt": "x"}, [b"{}"], path=f"/v1/generate?key={in_post}"),
        Step(
            f"grant_type=password&client_secret={in_form}".encode(),
            [grant[:20], grant[20:]],
            path="/token",
            headers=FORM,
        ),
        Step(
            {"grant_type": "refresh_token", "refresh_token": in_json},
            [gzip.compress(encode({"access_token": zipped}))],
            JSON | {"Content-Encoding": "gzip"},
            path="/oauth/token",
            headers={},
        ),
        Step(b"a=" + b"x" * 200_000, [b"{}"], path="/upload", headers=FORM),
    ]
    leak = send(task("COMPLETED"), " ".join(secrets))
    with scripted(*others, leak) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        for step in [*others, leak]:
            assert begin(tap.url, step).read() == step.reply_bytes
    assert [body for _, _, body in peer.received] == [step.request_bytes for step in [*others, leak]]
    assert len(rows("calls")) == 1
    assert [secret for secret in secrets if secret.encode() in on_disk()] == []


@pytest.mark.parametrize("recording_saw_the_key", [True, False])
def test_a_message_that_quotes_such_a_key_replays(recording_saw_the_key):
    key = "k0-9f8e7d6c5b4a3920"
    model_call, leak = Step({"prompt": "x"}, [b"{}"], path=f"/v1/generate?key={key}"), send(task("COMPLETED"), key)
    with scripted(model_call, model_call) as model, scripted(leak) as peer:
        with Tap("record", "--cassette", "c.jsonl") as tap, through(tap) as client:
            if recording_saw_the_key:
                ask(client, model.url, model_call)
            ask(client, peer.url, leak)
        with Tap("replay", "c.jsonl") as tap, through(tap) as client:
            ask(client, model.url, model_call)
            assert "result" in ask(client, peer.url, leak).json()
    assert tap.code == 0 and (key.encode() in on_disk()) != recording_saw_the_key
