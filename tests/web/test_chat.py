"""The Chat page's endpoints, against real agents."""

import base64
import json
import shutil
from pathlib import Path

import pytest
from web.chatting import Chat, resend, runs, serving, state_of, stored_bytes, text_of
from web.client import api_client

from a2atap.query.sources import CALLS
from a2atap.store.read.recording import Recording
from a2atap.web.calls import conversations
from support import traffic
from support.cli import Tap, a2atap, forward
from support.sockets.scripted import scripted
from support.waiting import free_port, wait_for

CARD = traffic.fetch_card(traffic.card())
SECRET = "plain words of mine"


@pytest.fixture
def api():
    with serving() as client:
        yield client


def calls():
    with Recording.open(Path("a2atap.db"), "all") as recording:
        return {row["id"]: (row["peer"], row["method"], row["ended"]) for row in recording.rows(CALLS)}


@pytest.mark.parametrize("sdk", ["py", "py03", "js"])
def test_every_interface_of_each_sdk_holds_a_conversation(api, agent, sdk):
    chat = Chat(api, agent(sdk, *(["--grpc-port", str(free_port())] if sdk == "py" else [])))
    names = [each["name"] for each in chat.connection["interfaces"]]
    assert {name.split()[0] for name in names} >= {"JSONRPC", "HTTP+JSON", *(["GRPC"] if sdk == "py" else [])}
    for index, name in enumerate(names):
        chat.settings["interface"] = {"index": index}
        asked = chat.send("ask")
        assert (asked["is_waiting"], text_of(asked)) == (True, "which colour?"), name
        answer = chat.send("red", is_streamed=True, task_id=asked["task_id"], context_id=asked["context_id"])
        assert (state_of(answer), text_of(answer)) == ("completed", "you said red"), name
        assert calls()[answer["call"]][1] == "SendStreamingMessage"
        assert state_of(chat.task("get", asked["task_id"])) == "completed", name
    assert runs() == [("chat", "recording")]
    chat.close()
    assert runs() == [("chat", "finished")]


def test_a_task_is_cancelled_while_its_stream_runs_and_hanging_up_is_recorded(api, agent):
    chat = Chat(api, agent("py"))
    with chat.streaming("slow 30") as turns:
        task_id = next(turn["task_id"] for turn in turns if turn["task_id"])
        assert state_of(chat.task("cancel", task_id)) == "canceled"
        assert state_of(list(turns)[-1]) == "canceled"
    with chat.streaming("slow 30") as turns:
        call = next(turn["call"] for turn in turns if turn["call"])
    wait_for(lambda: calls()[call][2] == "client-closed", "the call to end")


def test_a_run_ends_when_it_is_idle_and_at_shutdown(agent, monkeypatch):
    with serving() as api:
        with monkeypatch.context() as patch:
            patch.setattr(conversations, "IDLE_SECONDS", 0.3)
            idle = Chat(api, agent("py"))
        wait_for(lambda: runs() == [("chat", "finished")], "the idle run to end")
        assert "has been closed" in idle.send("hi")["error"]
        with Chat(api, agent("py")).streaming("slow 30") as turns:
            next(turns)
            Chat(api, agent("py"))
    assert runs() == [("chat", "finished")] * 3


def test_disconnecting_ends_an_open_call(api, agent):
    chat = Chat(api, agent("py"))
    with chat.streaming("slow 30") as turns:
        next(turn for turn in turns if turn["task_id"])
        chat.close()
        assert "connection was closed" in list(turns)[-1]["problem"]


def test_files_data_and_metadata_are_sent_and_bad_ones_are_not(api, monkeypatch):
    monkeypatch.setattr("a2atap.client.messages.FILE_BYTES", 4)
    file = {"name": "a.bin", "media_type": "x/y", "base64": base64.b64encode(b"\xff\0a").decode()}
    with scripted(CARD, traffic.send(traffic.task("COMPLETED", "ok"))) as peer:
        chat = Chat(api, peer.url)
        assert "data part 2 is not JSON" in chat.send("", data=["1", "{"])["error"]
        assert "must be a JSON object" in chat.send("", metadata="[]")["error"]
        assert "MiB in all" in chat.send("", files=[file, file])["error"]
        refusal = chat.send("", headers=f"X-Mine {SECRET}")["error"]
        assert "header number 1" in refusal and SECRET not in refusal
        turn = chat.send("", files=[file], data=['{"n": 12345678901234567890}'], metadata='{"a": 1}')
    [_, sent] = peer.received
    message = json.loads(sent.body)["params"]["message"]
    assert message["metadata"] == {"a": 1}
    assert message["parts"] == [
        {"raw": file["base64"], "filename": "a.bin", "mediaType": "x/y"},
        {"data": {"n": 12345678901234567890}},
    ]
    assert turn["findings"]["findings"], "the reply has another JSON-RPC id"


def test_another_host_needs_consent_and_an_interface_can_be_forced(api):
    reply = traffic.send(traffic.task("COMPLETED", "ok"))
    with scripted(reply) as other, scripted(traffic.fetch_card(traffic.card(other.url)), reply) as peer:
        with pytest.MonkeyPatch.context() as patch:  # both are on loopback, which counts as one host
            patch.setattr("a2atap.client.discovery.is_loopback", lambda host: False)
            chat = Chat(api, peer.url.replace("127.0.0.1", "localhost"))
            assert chat.connection["interfaces"][0]["needs_consent"]
            assert "not on the card's own host" in chat.send("hi")["error"]
            chat.send("hi", interface={"binding": "jsonrpc", "version": "0.3"})
            assert json.loads(peer.received[-1].body)["method"] == "message/send" and not other.received
            assert text_of(chat.send("hi", interface={"index": 0, "is_allowed": True})) == "ok"


@pytest.mark.parametrize("old", ["format-1.db", "format-2.db", "format-3.db"])
def test_a_chat_is_added_to_a_recording_of_an_older_format_and_shown(old):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / old, "a2atap.db")
    with scripted(CARD, traffic.send(traffic.task("COMPLETED"))) as peer, serving() as api:
        before = api.get("watch/changes").json()["runs"]
        call = Chat(api, peer.url).send("hello")["call"]
        assert len(api.get("watch/changes").json()["runs"]) == len(before) + 1
        assert api.get("watch/run", params={"row": call}).json() == len(before) + 1


def test_a_peer_that_is_down_leaves_no_run_open(api):
    assert api.get("chat/peers").json() == []
    assert "cannot reach" in api.post("chat/connect", json={"url": f"127.0.0.1:{free_port()}"}).json()["error"]
    assert runs() == [("chat", "finished")]


def echoing():
    events = [traffic.task("WORKING"), traffic.chunk(SECRET[:9]), traffic.chunk(SECRET[9:], append=True)]
    return traffic.stream([*events, traffic.update("COMPLETED", says=f"{SECRET} and chocolatechip, 7xq9z")])


def tell_a_secret(chat, peer):
    turn = chat.send("hi", is_streamed=True, headers=f"X-Mine: {SECRET}\nX-Pin: 7xq9z\nCookie: a=chocolatechip")
    assert peer.received[-1].headers["X-Mine"] == SECRET and "[redacted]" in text_of(turn)
    assert not [each for each in (SECRET, SECRET[9:], "7xq9z", "chocolatechip") if each.encode() in stored_bytes()]
    return turn


def test_a_header_added_in_mid_conversation_is_not_stored_nor_is_what_the_rules_hide():
    with scripted(CARD, echoing(), echoing()) as peer, serving(redact=("regex:ticket-\\d+",)) as api:
        chat = Chat(api, peer.url)
        tell_a_secret(chat, peer)
        chat.send("about ticket-123", is_streamed=True)
    assert b"about [redacted" in stored_bytes() and b"ticket-123" not in stored_bytes()


@pytest.mark.parametrize("is_proxy", [False, True])
def test_a_taps_peer_is_called_through_it_and_recorded_once(is_proxy):
    with scripted(CARD, echoing(), echoing()) as peer:
        flags = ["--proxy-auth", "me:pass"] if is_proxy else forward(shop=peer.url)
        with Tap("record", *flags, "--web", "--cassette", "c.jsonl") as tap, api_client(tap.web) as api:
            chat = Chat(api, peer.url)
            assert chat.connection["is_through_tap"]
            turn = tell_a_secret(chat, peer)
            [offered] = api.get("chat/peers").json()
            assert offered["is_live"] and offered["url"].rstrip("/") == peer.url
            headers = f"A2A-Version: 1.0\nContent-Type: application/json\nX-Other: {SECRET[::-1]}"
            again = resend(api, turn["call"], headers=headers)
    assert runs() == [("record", "finished")] and SECRET[::-1].encode() not in stored_bytes()
    assert list(calls()) == ["c1", turn["call"], again["call"]]
    assert "a2atap-call" not in Path("c.jsonl").read_text().lower()
    assert is_proxy or {name for name, *_ in calls().values()} == {"shop"}


def test_a_replay_answers_a_recorded_chat_and_its_rewrites_apply(api):
    steps = traffic.send(traffic.task("COMPLETED", "recorded"), "one"), traffic.send(traffic.task("COMPLETED", id="t2"))
    with scripted(CARD, *steps) as peer:
        chat = Chat(api, peer.url)
        chat.send("one")
        chat.send("two")
        chat.close()
    assert a2atap("export", "--format", "cassette", "-o", "chat.jsonl").returncode == 0
    rule = 'state=failed when text == "two"'
    with Tap("replay", "chat.jsonl", "--rewrite", rule, "--web") as tap, api_client(tap.web) as page:
        chat = Chat(page, page.get("chat/peers").json()[0]["url"])
        assert (text_of(chat.send("one")), state_of(chat.send("two"))) == ("recorded", "failed")
