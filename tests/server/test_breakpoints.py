"""`--break`, with real sockets on both sides of the tap."""

import gzip
import json
import os
import signal
import sys
from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path

import grpc
import httpx
import pytest
from a2a import types as t

from a2atap.util.errors import BadInput
from support.breaking import breaking
from support.cli import a2atap, forward
from support.recordings import on_disk, rows
from support.replaying import cassette_of
from support.sockets import raw_grpc
from support.sockets.network import ask
from support.sockets.raw_http import connect
from support.sockets.scripted import begin, call, scripted
from support.sockets.sdks import play
from support.traffic import JSON, bearer, lifecycle, send, stream, task
from support.waiting import wait_for

SECRET = "sk-live-4f9c2b7d81e3a6059d"
DONE = send(task("COMPLETED", "booked"), "book")


def leave_while_held(tap, step):
    with connect(tap.url) as client:
        head = f"POST / HTTP/1.1\r\nHost: localhost\r\nA2A-Version: 1.0\r\nContent-Length: {len(step.request_bytes)}"
        client.sendall(f"{head}\r\n\r\n".encode() + step.request_bytes)
        tap.next_held()
    wait_for(lambda: not tap.order(held=None), "the release")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--break", "request"], "Add --web or --tui"),
        (["--web", "--break", "requests"], "[request|reply] [when CONDITION]"),
        (["--web", "--break", "when status == 200"], "not known when a request comes"),
        (["--web", "--break", 'when kind == "model"'], "only A2A calls"),
    ],
)
def test_a_bad_breakpoint_is_refused(words, said):
    done = a2atap("record", *forward(shop="http://127.0.0.1:1"), *words)
    assert done.returncode == 2 and said in done.stderr


def test_an_edit_gets_its_secrets_back_and_the_recording_keeps_both_versions():
    step = replace(
        send(task("COMPLETED", f"got {SECRET}"), f"book with {SECRET}"), headers=DONE.headers | bearer(SECRET)
    )
    with (
        scripted(DONE, step) as peer,
        breaking(
            "record", *forward(shop=peer.url), "--cassette", "saved.jsonl", "--break", 'when text contains "with"'
        ) as tap,
    ):
        answer = tap.clients.submit(call, tap.url, step)
        request = tap.next_held()
        assert call(tap.url, DONE) == DONE.reply_bytes  # another call passes meanwhile
        with pytest.raises(BadInput, match="stands for no secret"):
            tap.release(request, request["body"].replace("book", "[redacted:0123456789ab]"))
        tap.release(request, request["body"].replace("book with", "cancel with").replace("ROLE_USER", "ROLE_NONE"))
        reply = tap.next_held()
        tap.release(reply, reply["body"].replace("got", "lost"))
        assert f"lost {SECRET}".encode() in answer.result()
    assert SECRET not in json.dumps([request, reply]) and SECRET.encode() not in on_disk()
    assert f"cancel with {SECRET}" in str(peer.received[1])
    shown = a2atap("show", "c2", "--raw").stdout
    assert all(text in shown for text in ("book with [redacted:", "cancel with [", "got [redacted:", "lost [redacted:"))
    assert "book with [redacted:" in a2atap("show", "c2").stdout
    assert "ROLE_NONE" not in a2atap("lint").stdout
    assert "the request of c2 as it was edited" in tap.log.read_text()
    assert "as it was edited" in a2atap("export", "--format", "cassette", "--output", "saved.jsonl").stderr
    cassette = Path("saved.jsonl").read_text()
    assert "cancel with" in cassette and "got [redacted]" in cassette and "book with" not in cassette


def test_what_is_let_go_is_unchanged_and_an_edit_is_framed_anew():
    packed = gzip.compress(DONE.reply_bytes)
    headers = JSON | {"Content-Encoding": "gzip", "Content-Length": str(len(packed))}
    step = replace(DONE, chunks=[packed], reply_headers=headers)
    with scripted(step, step, step) as peer, breaking("record", *forward(shop=peer.url), "--break", "") as tap:
        answer = tap.clients.submit(begin, tap.url, step)
        for _ in ("request", "reply"):
            tap.release(item := tap.next_held(), item["body"])
        with answer.result() as response:
            assert (response.read(), response.headers["content-length"]) == (packed, str(len(packed)))

        answer = tap.clients.submit(begin, tap.url, step)
        item = tap.next_held()
        assert "not valid JSON" in tap.release(item, "{oops")
        tap.release(item, "{oops", is_confirmed=True)
        answer.result().close()  # that was no send any more, so its reply was not held

        answer = tap.clients.submit(begin, tap.url, step)
        tap.release(tap.next_held())
        tap.release(tap.next_held(), "{oops", is_confirmed=True)
        with answer.result() as response:
            assert (response.read(), response.headers["content-encoding"]) == (b"{oops", None)
    assert [each.body for each in peer.received] == [step.request_bytes, b"{oops", step.request_bytes]
    assert rows("calls", "rewritten") == [None, None, "edited at a breakpoint"]


def test_a_stream_is_held_event_by_event():
    step = stream(lifecycle("one", "two"), "book")
    with scripted(step, step, step) as peer, breaking("record", *forward(shop=peer.url), "--break", "reply") as tap:
        answer = tap.clients.submit(call, tap.url, step)
        tap.release(tap.next_held())
        tap.release(tap.next_held(), whole_call=True)
        assert answer.result() == step.reply_bytes

        answer = tap.clients.submit(call, tap.url, step)
        while "one" not in (item := tap.next_held())["body"]:
            tap.release(item)
        tap.release(item, item["body"].replace("one", "uno"))
        item = tap.next_held()
        for refused, why in (
            ("http=503", "status already"),
            ("custom=x.py:f", "loads a file"),
            ("drop times=2", "alone"),
            ('drop when text == env("PATH")', "environment variable"),
        ):
            with pytest.raises(BadInput, match=why):
                tap.order(inject=[item["id"], refused])
        tap.order(inject=[item["id"], "error=InternalError"])
        assert b"uno" in answer.result() and b"two" not in answer.result() and b"\ndata: " in answer.result()
        assert b"injected the error" in answer.result().split(b"data: ")[-1]

        answer = tap.clients.submit(call, tap.url, step)
        tap.release(tap.next_held())
        tap.order(inject=[tap.next_held()["id"], "state=failed"])
        assert b"TASK_STATE_FAILED" in answer.result() and b"COMPLETED" not in answer.result()
    assert rows("calls", "rewritten") == [None, "edited at a breakpoint, error=InternalError", "state=failed"]


def test_a_request_is_never_sent_after_a_fault_or_once_its_client_has_left():
    with scripted(DONE) as peer, breaking("record", *forward(shop=peer.url), "--break", "request") as tap:
        answer = tap.clients.submit(call, tap.url, DONE)
        tap.order(inject=[tap.next_held()["id"], "http=503"])
        assert answer.result().startswith(b"503")
        leave_while_held(tap, DONE)
        assert peer.received == []

        tap.order(switch_breakpoint=[1, False])
        tap.order(add_breakpoint="reply")
        leave_while_held(tap, DONE)
    assert rows("calls", "rewritten", "ended") == [
        ("http=503", "ok"),
        ("held at a breakpoint, and never sent", "client-closed"),
        (None, "client-closed"),
    ]
    assert "silent" not in a2atap("lint").stdout + a2atap("show").stdout


def test_a_replay_answers_the_edited_request_and_shutdown_lets_the_rest_go():
    cassette = cassette_of(DONE, send(task("COMPLETED", "cancelled", id="t2"), "cancel"))
    with breaking("replay", cassette, "--break", "request") as tap:
        answer = tap.clients.submit(call, tap.url, DONE)
        tap.release(item := tap.next_held(), item["body"].replace('"book"', '"cancel"'))
        assert b"cancelled" in answer.result()
        leave_while_held(tap, DONE)
        answer = tap.clients.submit(call, tap.url, DONE)
        tap.next_held()
    assert b"booked" in answer.result()
    assert rows("calls", "ended") == ["ok", "client-closed", "ok"]


def test_a_signal_frees_a_command_that_would_wait_for_its_held_call():
    program = (
        "import os, signal, sys, urllib.request as r; signal.signal(signal.SIGTERM, signal.SIG_IGN);"
        "r.urlopen(r.Request(os.environ['A2ATAP_URL_SHOP'], sys.argv[1].encode(), {'A2A-Version': '1.0'})).read()"
    )
    command = ["--", sys.executable, "-c", program, DONE.request_bytes.decode()]
    with scripted(DONE) as peer, breaking("record", *forward(shop=peer.url), "--break", "", *command) as tap:
        tap.next_held()
        os.kill(tap.pid, signal.SIGTERM)
        wait_for(lambda: tap.code is not None, "the tap to end")
    assert tap.code == 0 and rows("calls", "ended") == ["ok"]


def test_grpc_is_edited_as_json_and_released_when_its_call_is_cancelled():
    def echo(request, context):
        text = t.SendMessageRequest.FromString(request).message.parts[0].text
        reply = raw_grpc.said(f"heard {text}", t.Role.ROLE_AGENT).message
        yield t.SendMessageResponse(message=reply).SerializeToString()

    with (
        raw_grpc.serving(SendMessage=echo) as peer,
        breaking("record", *forward(shop=peer.url), "--break", "") as tap,
        raw_grpc.channel(tap.url) as channel,
    ):
        method = channel.unary_unary("/lf.a2a.v1.A2AService/SendMessage")
        request = raw_grpc.said("book").SerializeToString()
        answer = method.future(request, compression=grpc.Compression.Gzip)
        item = tap.next_held()
        assert "protobuf" in tap.release(item, '{"message": 1}')
        tap.release(item, item["body"].replace("book", "cancel"))
        tap.release(item := tap.next_held(), item["body"].replace("heard", "ignored"))
        assert t.SendMessageResponse.FromString(answer.result(20)).message.parts[0].text == "ignored cancel"

        answer = method.future(request)
        for _ in ("request", "reply"):
            tap.release(tap.next_held())
        assert t.SendMessageResponse.FromString(answer.result(20)).message.parts[0].text == "heard book"

        answer = method.future(request)
        tap.next_held()
        answer.cancel()
        wait_for(lambda: not tap.order(held=None), "the release")


def test_a_grpc_stream_is_held_and_delays_no_other_call_on_its_connection():
    def events(request, context):
        text = t.SendMessageRequest.FromString(request).message.parts[0].text
        context.set_compression(grpc.Compression.Gzip)
        for number in (1, 2):
            yield t.StreamResponse(message=raw_grpc.said(f"{text} {number}" + " " * 999).message).SerializeToString()

    with (
        raw_grpc.serving(SendStreamingMessage=events) as peer,
        breaking("record", *forward(shop=peer.url), "--break", 'when text == "held"') as tap,
        raw_grpc.channel(tap.url) as channel,
    ):
        method = channel.unary_stream("/lf.a2a.v1.A2AService/SendStreamingMessage")

        def texts(said):
            replies = method(raw_grpc.said(said).SerializeToString(), timeout=20)
            return [t.StreamResponse.FromString(each).message.parts[0].text.strip() for each in replies]

        answer = tap.clients.submit(texts, "held")
        for _ in ("request", "first event", "second event"):
            item = tap.next_held()
            assert texts("free") == ["free 1", "free 2"]
            tap.release(item, item["body"].replace("held 2", "edited"))
        assert answer.result() == ["held 1", "edited"]


def test_a_call_through_the_forward_proxy_is_held_and_edited():
    with (
        scripted(DONE) as peer,
        breaking("record", "--break", "") as tap,
        httpx.Client(proxy=tap.proxy, trust_env=False, timeout=20) as client,
    ):
        answer = tap.clients.submit(ask, client, peer.url, DONE)
        for _ in ("request", "reply"):
            tap.release(item := tap.next_held(), item["body"].replace("book", "park"))
        assert answer.result().content.count(b"parked") == 1
    assert b'"park"' in peer.received[0].body


def test_an_sdk_client_sees_the_same_when_everything_is_let_go(agent):
    url = agent("py")
    with breaking("record", *forward(shop=url), "--break", "") as tap:
        answer, held = tap.clients.submit(play, "py", tap.url, "stream multiturn"), 0
        while not wait([answer], 0.01).done:
            for item in tap.order(held=None):
                tap.release(item)
                held += 1
    assert held > 4 and answer.result() == play("py", url, "stream multiturn")


def test_a_child_process_imports_nothing_from_the_current_folder():
    Path("http").mkdir()
    Path("http/__init__.py").write_text("raise SystemExit('imported')")
    with scripted(DONE) as peer, breaking("record", *forward(shop=peer.url)) as tap:
        assert call(tap.url, DONE) == DONE.reply_bytes
