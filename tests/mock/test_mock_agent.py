"""The mock agent and its behaviours, in this process."""

import asyncio
import json
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from a2atap.mock import command, store
from a2atap.mock.agent import MockAgent
from a2atap.mock.behaviour import Echo
from a2atap.mock.cards import MockCard, flaws_in, unmet_declarations
from a2atap.mock.clock import Clock
from a2atap.mock.command import CommandBehaviour
from a2atap.mock.pushes import Webhooks
from a2atap.mock.replies import read_replies_file
from a2atap.mock.scripted import ScriptedBehaviour
from a2atap.model.response_stream import as_stream
from a2atap.model.traffic import Frame, Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget, compose
from a2atap.util.errors import BadInput
from a2atap.util.hosts import HostList
from a2atap.util.values import text_of

URL = "http://mock.test"
AT_ONCE = {"returnImmediately": True}


class Client:
    def __init__(self, runner, behaviour=None, card=None, allowed=()):
        if isinstance(behaviour, str):
            Path("replies.yaml").write_text(behaviour)
            behaviour = ScriptedBehaviour("mock", read_replies_file(Path("replies.yaml")), Clock())
        self.run, self.pushes = runner.run, []
        self.agent = MockAgent(MockCard.of("mock", card or {}, URL), behaviour or Echo(), Webhooks(HostList(allowed)))
        self.agent.webhooks.deliver = self._take_push

    async def _take_push(self, push):
        self.pushes.append(push)

    def open(self, method, params, version="1.0", tenant=None, headers=(), address="127.0.0.1", **changed):
        request = compose(RequestTarget(URL, op.Dialect("jsonrpc", version), tenant), method, params, headers)
        return self.run(self.agent.answer(replace(request, **changed), address))

    def read(self, response):
        async def documents():
            frames = [part.data async for part in as_stream(response) if isinstance(part, Frame)]
            return [json.loads(each.removeprefix(b"data: ")) for each in frames]

        return [each["error"]["code"] if "error" in each else each["result"] for each in self.run(documents())]

    def call(self, *words, **options):
        """Returns the first result, or the error's code."""
        return self.read(self.open(*words, **options))[0]

    def send(self, text="hi", configuration=None, **fields):
        return self.call(op.SEND, message(text, configuration, **fields))["task"]

    def settle(self):
        self.run(asyncio.sleep(0.01))


def message(text="hi", configuration=None, **fields):
    sent = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}], **fields}
    return {"message": sent, "configuration": configuration or {}}


def state(task):
    return task["status"]["state"].removeprefix("TASK_STATE_").lower()


@pytest.fixture
def mock():
    with asyncio.Runner() as runner:
        runner.get_loop().set_task_factory(asyncio.eager_task_factory)  # as it is once mitmproxy is loaded
        yield lambda *words, **options: Client(runner, *words, **options)


def test_a_follow_up_keeps_the_history_and_every_subscriber_gets_the_same_events(mock):
    client = mock("[{when: not task_id exists, state: input-required, text: Which}, {chunks: [a, b]}]")
    task = client.send("first", unknown=1)
    streams = [client.open(op.SUBSCRIBE, {"id": task["id"]}) for _ in range(2)]
    assert client.call(op.SEND, message(taskId=task["id"], contextId="other")) == -32602
    assert state(client.send("second", AT_ONCE, taskId=task["id"])) == "working"
    first, second = map(client.read, streams)
    assert first == second and [next(iter(each))[0] for each in first] == list("tsaas")
    history = client.call(op.GET_TASK, {"id": task["id"]})["history"]
    assert [*map(text_of, history)] == ["first", "Which", "second"] and "unknown" not in history[0]
    assert client.call(op.GET_TASK, {"id": task["id"], "historyLength": 1})["history"] == history[-1:]


def test_a_message_waits_for_the_turn_before_it_and_gets_its_own_outcome(mock):
    client = mock("[{when: not task_id exists, state: input-required, text: Which, duration: 20ms}]")
    task = client.send("first", AT_ONCE)
    ended = client.send("second", taskId=task["id"])
    assert (state(ended), text_of(ended["artifacts"][0])) == ("completed", "second")


def test_cancel_ends_the_streams_of_the_running_and_the_waiting_message(mock):
    client = mock("[{duration: 1h}]")
    task = client.send("first", AT_ONCE)
    streams = [
        client.open(op.SUBSCRIBE, {"id": task["id"]}),
        client.open(op.SEND_STREAMING, message(taskId=task["id"])),
    ]
    assert state(client.call(op.CANCEL_TASK, {"id": task["id"]})) == "canceled"
    assert [state(*client.read(each)[-1].values()) for each in streams] == ["canceled", "canceled"]
    assert client.call(op.CANCEL_TASK, {"id": task["id"]}) == -32002


def test_pages_stay_in_place_when_tasks_are_added_and_filters_apply(mock):
    client = mock("[{when: text == 'bad', state: failed}]")
    ids = [client.send(text, contextId=text)["id"] for text in ("a", "bad", "c")]
    first = client.call(op.LIST_TASKS, {"pageSize": 2})
    client.send()
    second = client.call(op.LIST_TASKS, {"pageSize": 2, "pageToken": first["nextPageToken"]})
    assert [each["id"] for each in first["tasks"] + second["tasks"]] == ids[::-1] and second["nextPageToken"] == ""
    for wanted in ({"status": "TASK_STATE_FAILED"}, {"contextId": "bad"}):
        assert [each["id"] for each in client.call(op.LIST_TASKS, wanted)["tasks"]] == [ids[1]]
    assert client.call(op.LIST_TASKS, {"statusTimestampAfter": "2999-01-01T00:00:00Z"})["totalSize"] == 0
    for bad in ({"pageSize": 0}, {"pageSize": 101}, {"pageToken": "x"}, {"status": "x"}, {"historyLength": -1}):
        assert client.call(op.LIST_TASKS, bad) == -32602


def test_finished_tasks_are_forgotten_before_open_ones(mock, monkeypatch):
    monkeypatch.setattr(store, "MAX_TASKS", 2)
    monkeypatch.setattr(store, "MAX_BYTES", 5000)
    client = mock("[{when: text matches '^ask', state: input-required}]")
    asking, old, new = (client.send(text)["id"] for text in ("ask", "old", "new"))
    assert [client.call(op.GET_TASK, {"id": each}) == -32001 for each in (asking, old, new)] == [False, True, False]
    stream = client.open(op.SUBSCRIBE, {"id": asking})
    client.send("ask" * 1620, AT_ONCE)
    assert "limits on memory" in text_of(client.read(stream)[-1]["statusUpdate"]["status"]["message"])


@pytest.mark.parametrize(
    ("version", "keys"),
    [("1.0", ["task", "statusUpdate", "artifactUpdate", "statusUpdate"]), ("0.3", ["kind"] * 3)],
)
def test_pushes_have_the_registering_clients_shape_and_credentials(mock, version, keys):
    client = mock()
    config = {"url": "http://127.0.0.1:1/", "token": "t", "authentication": {"scheme": "Basic", "credentials": "c"}}
    client.call(op.SEND, message(configuration={"taskPushNotificationConfig": config}), version)
    client.settle()
    assert [next(iter(json.loads(each.body))) for each in client.pushes] == keys
    headers = client.pushes[-1].headers
    assert (header(headers, "x-a2a-notification-token"), header(headers, "authorization")) == ("t", "Basic c")


def test_a_deleted_config_gets_no_push(mock):
    client = mock("[{state: input-required}]")
    task_id = client.send()["id"]
    for name in ("kept", "gone"):
        client.call(op.CREATE_PUSH_CONFIG, {"taskId": task_id, "id": name, "url": f"http://127.0.0.1:1/{name}"})
    assert client.call(op.LIST_PUSH_CONFIGS, {"taskId": task_id, "pageSize": 1})["nextPageToken"] == "gone"
    client.call(op.DELETE_PUSH_CONFIG, {"taskId": task_id, "id": "gone"})
    client.call(op.CANCEL_TASK, {"id": task_id})
    client.settle()
    assert [each.url for each in client.pushes] == ["http://127.0.0.1:1/kept"]


@pytest.mark.parametrize(
    ("url", "is_taken"),
    [("http://192.0.2.7:9/", True), ("http://hooks.test/", True), ("http://127.0.0.1/", False), ("file:///x", False)],
)
def test_a_client_on_another_machine_may_name_only_itself_or_an_allowed_host(mock, url, is_taken):
    client = mock(allowed=["hooks.test"])
    config = {"taskId": client.send()["id"], "url": url}
    inline = message(configuration={"taskPushNotificationConfig": {"url": url}})
    for call in ((op.CREATE_PUSH_CONFIG, config), (op.SEND, inline)):
        assert (client.call(*call, address="192.0.2.7") != -32602) == is_taken


def test_it_keeps_to_the_card_and_says_what_it_cannot(mock):
    interfaces = [{"url": "https://a.test/a2a", "protocolBinding": "JSONRPC", "tenant": each} for each in "ab"]
    card = {
        "supportedInterfaces": [*interfaces, {"url": "a.test:1", "protocolBinding": "GRPC"}],
        "capabilities": {"extensions": [{"uri": "urn:x", "required": True}]},
        "securitySchemes": {"key": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
        "signatures": [{"protected": "a", "signature": "b"}],
    }
    client, active = mock(card=card), (("A2A-Extensions", "urn:x"),)
    assert [each["url"] for each in client.agent.card.body["supportedInterfaces"]] == [f"{URL}/a2a"] * 2
    assert len([*unmet_declarations(card)]) == 3 and "signatures" not in client.agent.card.body
    assert client.call(op.SEND, message(), tenant="a") == -32008
    assert client.call(op.SEND, message(), headers=active) == -32602
    assert client.call(op.SEND, message(), "0.3", headers=active) == -32009
    assert client.call(op.SEND_STREAMING, message(), tenant="a", headers=active) == -32004
    task_id = client.call(op.SEND, message(), tenant="a", headers=active)["task"]["id"]
    assert client.call(op.LIST_PUSH_CONFIGS, {"taskId": task_id}, tenant="a") == -32003
    assert client.call(op.GET_TASK, {"id": task_id}, tenant="b") == -32001


def test_a_card_of_0_3_is_served_in_its_own_layout():
    given = {
        "url": "https://a.test/",
        "protocolVersion": "0.3.0",
        "supportsAuthenticatedExtendedCard": True,
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
        "security": [{"key": []}],
    }
    served = MockCard.of("mock", given, URL).written_for("1.0")
    assert served.items() >= (given | {"url": f"{URL}/"}).items() and flaws_in(served) == []


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", -32700),
        (b"[]", -32600),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "GetTask"}', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "tasks/send"}', -32601),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "message/send"}', -32009),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": [1]}', -32602),
    ],
)
def test_a_malformed_request_gets_its_error(mock, body, code):
    assert mock().call(op.SEND, message(), body=body) == code


@pytest.mark.parametrize("media_type", ["", "text/plain", "application/x-www-form-urlencoded"])
def test_a_web_page_cannot_send_a_message_without_asking_first(mock, media_type):
    client = mock()
    body = compose(RequestTarget(URL, op.Dialect("jsonrpc", "0.3"), None), op.SEND, message(), ()).body
    request = Request("POST", URL, (("Content-Type", media_type), ("Origin", "https://page.test")), body)
    assert client.read(client.run(client.agent.answer(request, "127.0.0.1"))) == [-32005]


def test_replies_can_give_a_message_a_file_and_an_error(mock):
    client = mock("""
    replies:
      - {when: text == "file", files: [{text: abc, name: a.txt}]}
      - {when: text == "error", error: ContentTypeNotSupported}
    scripts: {price: ten}
    """)
    assert client.send("file")["artifacts"][0]["parts"] == [{"raw": "YWJj", "filename": "a.txt"}]
    assert client.call(op.SEND, message("error")) == -32005
    assert text_of(client.send("The PRICE?")["artifacts"][0]) == "ten"
    assert text_of(mock("[{message: Hello}]").call(op.SEND, message())["message"]) == "Hello"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("hello", "1:1: this file must have a list"),
        ("reply: []", "1:1: unknown key reply. Did you mean replies?"),
        ("- message: a\n  ttl: 1s", "2:3: ttl does not go with message"),
        ("- when:\n  text: a", "1:3: when is missing"),
        ("- error: TaskNotFond", "1:10: error can't be TaskNotFond"),
        ("- files: [{name: a}]", "1:11: a file has exactly one of"),
        ("- files: [{base64: '!'}]", "1:20: this is not base64"),
    ],
)
def test_a_mistake_in_the_replies_has_its_place(mock, text, said):
    with pytest.raises(BadInput) as raised:
        mock(text)
    assert f"replies.yaml:{said}" in str(raised.value)


def test_a_message_is_only_the_commands_stdin(mock):
    text = "$(touch made); `touch made` é\n" * 5000
    task = mock(CommandBehaviour('cat; printf "%s" "$*"; env | grep touch; true', 20)).send(text)
    assert text_of(task["artifacts"][0]) == text and not Path("made").exists()


def test_a_slow_cleanup_does_not_count_against_the_command(mock, monkeypatch):
    monkeypatch.setattr("a2atap.mock.command._end", lambda _: asyncio.sleep(2.1))
    assert state(mock(CommandBehaviour("cat", 2)).send("ink")) == "completed"


@pytest.mark.parametrize(
    ("shell", "seconds", "said"),
    [
        ("./no-such-program", 20, "exited with code 127: it was not found"),
        ("kill -9 $$", 20, "was ended by signal 9"),
        ("yes", 20, "printed more than the limit of 8 MiB, and was ended"),
        ("sleep 60", 0.1, "timed out after 0.1 s, and was ended"),
    ],
)
def test_a_command_that_goes_wrong_fails_its_task(mock, shell, seconds, said):
    task = mock(CommandBehaviour(shell, seconds)).send("unread " * 50_000)
    assert (state(task), text_of(task["status"]["message"])) == ("failed", f"The command {said}.")


def test_a_background_process_does_not_hold_up_the_answer_and_bytes_become_a_file(mock):
    task = mock(CommandBehaviour(r"sleep 60 & printf '\377'", 20)).send()
    assert task["artifacts"][0]["parts"] == [{"raw": "/w==", "mediaType": "application/octet-stream"}]


def test_cancel_ends_the_whole_process_tree_and_lets_the_next_command_run(mock, monkeypatch):
    async def until(condition):
        async with asyncio.timeout(20):
            while not condition():
                await asyncio.sleep(0.01)

    def is_gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    monkeypatch.setattr(command, "MAX_RUNNING", 1)
    Path("away.py").write_text("import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(60)")
    client = mock(CommandBehaviour(f"name=$(cat); ({sys.executable} away.py > $name &); sleep 60", 60))
    first, _ = (client.send(name, AT_ONCE) for name in "ab")
    client.run(until(lambda: Path("a").exists() and Path("a").read_text()))
    assert not Path("b").exists()
    client.call(op.CANCEL_TASK, {"id": first["id"]})
    client.run(until(lambda: is_gone(int(Path("a").read_text())) and Path("b").exists()))
