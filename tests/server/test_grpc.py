import base64
import json
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import pytest
from a2a import types as t
from a2a.types.a2a_pb2_grpc import A2AServiceStub

from support.cli import Tap, a2atap, forward
from support.recordings import on_disk, rows
from support.replaying import cassette_of
from support.sockets.network import company_proxy, private_tls
from support.sockets.raw_grpc import channel, said, serving
from support.sockets.scripted import call, scripted
from support.sockets.sdks import TOOLS, play, program, running_agent
from support.traffic import card, fetch_card, send, task
from support.waiting import free_port, wait_for

SCENARIOS = "send stream poll multiturn cancel hello subscribe fail parts manage"
SEND = "/lf.a2a.v1.A2AService/SendMessage"


@pytest.fixture(scope="module")
def peer():
    """Starts a gRPC peer, and gives the URLs of its card and its gRPC port."""
    with running_agent("py", "--grpc-port", str(port := free_port())) as url:
        yield url, f"http://127.0.0.1:{port}"


def failure(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value.code(), caught.value.details(), dict(caught.value.trailing_metadata())


@pytest.mark.parametrize("version", ["1.0", "0.3"])
def test_every_operation_is_recorded_in_the_normal_form_and_replayed(peer, version):
    flags = "--binding", "grpc", "--protocol", version
    with Tap("record", *forward(peer=peer[0]), "--cassette", "c.jsonl") as tap:
        real = play("py", tap.url, SCENARIOS, *flags)
    assert all(facts["ok"] for facts in real.values())
    calls = [call for call in rows("calls") if call["method"] != "GetAgentCard"]
    assert {(call["binding"], call["version"], call["error"]) for call in calls} == {("grpc", version, None)}
    assert calls[0]["request"]["message"]["parts"] == [{"text": "echo ping"}]
    assert rows("tasks", "text", "states")[1] == ("[0][1][2]", ["submitted", "working", "completed"])
    assert b"peer-token" not in on_disk()
    with Tap("replay", "c.jsonl") as tap:
        assert play("py", tap.url, SCENARIOS, *flags) == real
        assert play("py", tap.url, "stream multiturn") == {name: real[name] for name in ("stream", "multiturn")}
    assert tap.code == 0


def test_a_recording_of_another_binding_answers_grpc(peer):
    with Tap("record", *forward(peer=peer[0]), "--cassette", "c.jsonl") as tap:
        real = play("py", tap.url, "stream poll")
    with Tap("replay", "c.jsonl") as tap:
        assert play("py", tap.url, "stream poll", "--binding", "grpc") == real
    assert a2atap("diff", "c.jsonl", "a2atap.db").returncode == 0


def test_a_status_and_its_details_pass_are_named_and_are_replayed(peer):
    def missing(url):
        with channel(url) as line:
            return failure(lambda: A2AServiceStub(line).GetTask(t.GetTaskRequest(id="nope")))

    with Tap("record", *forward(peer=peer[1]), "--cassette", "c.jsonl") as tap:
        assert missing(tap.url) == (real := missing(peer[1]))
    assert rows("calls", "error", "ended") == [("TaskNotFound", "ok")] and "grpc-status-details-bin" in real[2]
    for flags in ([], ["--rewrite", 'delay=1ms when method == "GetTask"']):
        with Tap("replay", "c.jsonl", *flags) as tap:
            assert missing(tap.url) == real
        assert rows("events", "kind") == ["error"]


def test_rewrites_speak_grpc(peer):
    rules = ["error=UnsupportedOperation", "http=503", "drop", "cut=2", "end=2", "corrupt", "quirk=split", "text=x"]
    flags = [word for rule in rules for word in ("--rewrite", f'{rule} when text == "{rule}"')]

    def received(rule):
        events = []
        try:
            events += A2AServiceStub(line).SendStreamingMessage(said(rule), timeout=10)
        except grpc.RpcError as error:
            return len(events), error.code().name
        return len(events), "".join(part.text for event in events for part in event.artifact_update.artifact.parts)

    with Tap("record", *forward(peer=peer[1]), *flags) as tap, channel(tap.url) as line:
        assert list(map(received, rules)) == [
            *[(0, "FAILED_PRECONDITION"), (0, "UNAVAILABLE"), (0, "UNAVAILABLE"), (2, "UNAVAILABLE")],
            *[(2, ""), (0, "INTERNAL"), (4, "quirk=split"), (4, "x")],
        ]


def test_one_channel_carries_many_held_calls_at_once(peer):
    with Tap("record", *forward(peer=peer[1]), "--rewrite", "stall=1") as tap, channel(tap.url) as line:
        streams = [A2AServiceStub(line).SendStreamingMessage(said("hi"), timeout=30) for _ in range(80)]
        assert all(next(stream).task.id for stream in streams)
        for stream in streams:
            stream.cancel()
        assert all(next(A2AServiceStub(line).SendStreamingMessage(said("hi"), timeout=30)).task.id for _ in range(5))
        wait_for(lambda: rows("calls", "ended")[:80] == ["client-closed"] * 80, "the cancels")


def test_secrets_are_redacted_in_compressed_messages_and_in_metadata():
    def tell(request, context):
        context.set_compression(grpc.Compression.Gzip)
        context.set_trailing_metadata([("note", "key-123456"), ("note-bin", b"key-123456"), ("region", "west")])
        yield (
            t.SendMessageResponse(message=said("key-123456 " * 200, t.Role.ROLE_AGENT).message).SerializeToString()
            + b"\xfa\x07\x02hi"
        )

    with serving(SendMessage=tell) as server, Tap("record", *forward(peer=server.url)) as tap, channel(tap.url) as line:
        options = {"metadata": [("authorization", "Bearer key-123456")], "compression": grpc.Compression.Gzip}
        reply, done = line.unary_unary(SEND).with_call(said("key-123456 " * 200).SerializeToString(), **options)
    assert reply.endswith(b"\x02hi") and dict(done.trailing_metadata())["note-bin"] == b"key-123456"
    assert [text[:10] for text in rows("delegations", "text", "reply")[0]] == ["[redacted:"] * 2
    assert b"region: west" in on_disk()
    assert b"key-123456" not in on_disk() and base64.b64encode(b"key-123456")[:12] not in on_disk()


def test_a_peer_that_dies_is_unavailable_until_it_is_back():
    def hold(request, context):
        yield b""
        while context.is_active():
            time.sleep(0.01)

    port = free_port()
    with Tap("record", *forward(peer=f"http://127.0.0.1:{port}")) as tap, channel(tap.url) as line:
        begin = line.unary_stream("/lf.a2a.v1.A2AService/SubscribeToTask")
        assert failure(lambda: next(begin(b"", timeout=10)))[0] is grpc.StatusCode.UNAVAILABLE
        with serving(port, SubscribeToTask=hold):
            assert next(stream := begin(b"", timeout=10)) == b""
        assert failure(lambda: next(stream))[0] is grpc.StatusCode.UNAVAILABLE
    assert rows("calls", "ended")[0] == "unreachable"


def test_a_graceful_goaway_lets_a_stream_finish_and_later_calls_begin():
    def count(request, context):
        for _ in range(int(request)):
            time.sleep(0.1)
            yield b""

    with serving(options=[("grpc.max_connection_age_ms", 300)], SubscribeToTask=count) as server:
        with Tap("record", *forward(peer=server.url)) as tap, channel(tap.url) as line:
            begin = line.unary_stream("/lf.a2a.v1.A2AService/SubscribeToTask")
            long = begin(b"15", timeout=20)
            assert [next(long) for _ in range(8)] + list(begin(b"1", timeout=20)) + list(long) == [b""] * 16


def test_in_replay_a_two_way_stream_is_a_miss_without_waiting_for_its_end():
    def endless():
        yield b""
        is_over.wait(20)

    cassette_of(send(task("COMPLETED")))
    is_over = threading.Event()
    with Tap("replay", "c.jsonl") as tap, channel(tap.url) as line:
        assert (
            failure(lambda: next(line.stream_stream("/chat.Chat/Talk")(endless(), timeout=10)))[0].name == "UNAVAILABLE"
        )
        is_over.set()
    assert "miss: POST /chat.Chat/Talk" in tap.log


def test_tls_on_either_side():
    private_tls()
    with running_agent("py", "--grpc-port", str(free_port()), "--grpc-pem", "server.pem") as url:
        with Tap("record", *forward(peer=url), "--upstream-ca", "ca.pem") as tap:
            assert play("py", tap.url, "stream", "--binding", "grpc")["stream"]["ok"]
        with Tap("record", *forward(peer=url)) as tap:
            assert not play("py", tap.url, "send", "--binding", "grpc")["send"]["ok"]
        assert "--upstream-ca" in tap.log
        command = "--", *program("py", "client"), url, "stream", "--binding", "grpcs"
        assert a2atap("record", "--upstream-ca", "ca.pem", "--cassette", "c.jsonl", *command).returncode == 0
    assert rows("calls", "peer", "binding")[-1] == (urlsplit(url).netloc, "grpc")
    assert a2atap("replay", "c.jsonl", "--offline", *command).returncode == 0


def test_cleartext_goes_through_the_proxy_and_on_through_a_companys(peer):
    with company_proxy() as company:
        command = "--", *program("py", "client"), peer[0], "stream", "--binding", "grpc"
        assert a2atap("record", *command, env={"http_proxy": company.address, "NO_PROXY": ""}).returncode == 0
    assert rows("tasks", "text") == ["[0][1][2]"] and company.heads[-1].startswith(f"CONNECT {peer[1][7:]} ")


def test_each_way_to_write_an_address_leads_to_a_listener():
    written = ["localhost:1", "dns:///localhost:1", "https://localhost:2", "[::]:3", "unix:/run/agent"]
    step = fetch_card(card(supportedInterfaces=[{"url": url, "protocolBinding": "GRPC"} for url in written]))
    with scripted(step) as server, Tap("record", *forward(peer=server.url)) as tap:
        urls = [each["url"] for each in json.loads(call(tap.url, step))["supportedInterfaces"]]
    assert [url.rpartition(":")[0] for url in urls] == ["127.0.0.1"] * 2 + ["http://127.0.0.1", "127.0.0.1", "unix"]
    assert len(set(urls)) == 4 and "is not recorded" in tap.log


def test_without_the_sdk_calls_pass_and_only_their_metadata_is_stored(peer):
    Path("no-sdk/a2a").mkdir(parents=True)
    Path("no-sdk/a2a/__init__.py").write_text("raise ImportError")
    env = {"PYTHONPATH": "no-sdk"}
    with Tap("record", *forward(peer=peer[1]), "--rewrite", "drop", "--cassette", "c.jsonl", env=env) as tap:
        with channel(tap.url) as line:
            assert A2AServiceStub(line).SendMessage(said("private")).task.artifacts[0].parts[0].text == "private"
    assert rows("calls", "method", "ended") == [("SendMessage", "ok")] and b"private" not in on_disk()
    assert "`sdk` extra" in tap.log and "`sdk` extra" in a2atap("replay", "c.jsonl", env=env).stderr


def test_beside_the_0_3_sdk_its_own_version_is_decoded_and_replayed_and_1_0_says_what_is_lacking(peer):
    program("py03", "client")  # which installs it
    Path("old-sdk").mkdir()
    Path("old-sdk/a2a").symlink_to(next(TOOLS.glob("py03/lib/*/site-packages/a2a")))
    beside = {"env": {"PYTHONPATH": "old-sdk"}, "fresh": True}
    flags = "stream multiturn cancel manage", "--binding", "grpc", "--protocol", "0.3"
    with Tap("record", *forward(peer=peer[0]), "--cassette", "c.jsonl", **beside) as tap:
        real = play("py", tap.url, *flags)
    assert all(facts["ok"] for facts in real.values()) and rows("tasks", "text")[0] == "[0][1][2]"
    assert "can't be read" not in tap.log
    with Tap("replay", "c.jsonl", **beside) as tap:
        assert play("py", tap.url, *flags) == real
        play("py", tap.url, "send", "--binding", "grpc")
    assert "gRPC 1.0 needs a2a-sdk 1.x" in tap.log and tap.code != 0
