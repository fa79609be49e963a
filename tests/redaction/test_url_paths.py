"""The keys in the paths of webhook URLs, and the ids in paths that must not be taken for them."""

import json
import time
from dataclasses import replace

import pytest

from a2atap.cassette.reader import read_cassette
from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import CallKind, EndReason, Request
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules
from a2atap.replay.diff import compare
from support.cli import a2atap
from support.recordings import on_disk, record, recording, rows
from support.replaying import Client, cassette_of, said, save, timed
from support.traffic import (
    JSON,
    Step,
    card,
    encode,
    error,
    fetch_card,
    lifecycle,
    message,
    result,
    rpc,
    send,
    stream,
    task,
)

KEY, OTHER_KEY = "Zx81kQ7vB2nM5pL0aS9dF4gH", "p0Lm7Yt2Rw9Xc4Vb6Nq1Ks8D"
UUID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
DONE = task("COMPLETED", "ok")

# █ stands for the key.
WEBHOOKS = [
    "https://shop.example/hooks/█",
    "post to http://localhost:8123/api/webhook/█/send?to=ann, please",
    f"https://shop.example/v1/Callbacks/{UUID}/█.",
    "https://hook.eu1.example/█",
    "https://hooks.slack.com/services/T024BE7LD/B024BE7LH/█",
    "https://discord.com/api/webhooks/123456789012345678/█",
]
ORDINARY = [
    f"https://shop.example/hooks/{UUID}",
    f"https://shop.example/hooks/task-{UUID}/done",
    f"https://shop.example/orders/{KEY}",
    f"https://shop.example/{KEY}/hooks/done",
    f"https://shop.example/hooks/{KEY}.pdf",
    "https://git.example/react-hooks/commit/9f8e7d6c5b4a39281706f5e4d3c2b1a098765432",
    "https://git.example/src/hooks/useWindowDimensions/order-notifications-v2",
]


def blank(text):
    return MARK.sub("█", text)


def create(url, config_id="w1", sent_id=None):
    config = {"taskId": "t1", "url": url}
    sent = config | ({"id": sent_id} if sent_id else {})
    return Step(rpc("CreateTaskPushNotificationConfig", sent), [result(config | {"id": config_id})])


@pytest.mark.parametrize("url", WEBHOOKS + ORDINARY)
def test_only_a_webhooks_key_is_hidden_in_a_message(url):
    def parts(text):
        return [{"text": text}, {"data": {"notify": text}}]

    redactor = Redactor(RedactionRules(), None)
    for written, expected in zip(parts(url.replace("█", KEY)), parts(url), strict=True):
        body = send(DONE, message("", parts=[written])).request_bytes
        redacted = redactor.request(Request("POST", "http://peer/", (), body)).body.decode()
        assert json.loads(blank(redacted))["params"]["message"]["parts"] == [expected]


@pytest.mark.parametrize("url", [WEBHOOKS[0], WEBHOOKS[4], "https://api.telegram.org/bot123456:█/sendMessage"])
@pytest.mark.parametrize("size", [3, 7])
def test_a_key_that_is_streamed_in_pieces(url, size):
    text = f"Use {url.replace('█', KEY)} from now on"
    record(stream(lifecycle(*(text[start : start + size] for start in range(0, len(text), size)))))
    assert blank(rows("tasks", "text")[0]) == f"Use {url.replace('123456:', '')} from now on"


def test_a_push_configs_key_reaches_no_file_and_no_report():
    url = f"https://client.example/a2a/{KEY}"
    inline = rpc("message/send", {"message": message("hi"), "configuration": {"pushNotificationConfig": {"url": url}}})
    with recording() as session:
        session.play(send(task("WORKING")), create(url), Step(inline, [error(-32602, f"cannot reach {url}")]))
        push = Request("POST", url, tuple(JSON.items()), encode({"task": DONE}), is_push=True)
        session.recorder.begin("peer", time.time(), push).end(EndReason.UNREACHABLE, f"{url} is down")
    calls = rows("calls")
    assert calls[1]["request"]["url"] == calls[1]["response"]["url"] == calls[3]["url"]
    assert blank(calls[3]["url"]) == "https://client.example/a2a/█"
    save()
    printed = "".join(a2atap(*command).stdout for command in [("show",), ("lint", "--json"), ("export", "har")])
    assert "client.example/a2a/" in printed and KEY not in printed and KEY.encode() not in on_disk()


def test_a_task_id_in_a_webhooks_path_stays_the_tasks_id():
    record(send(task("WORKING", id=KEY)), create(f"https://client.example/hooks/{KEY}"), send(task("WORKING", id=KEY)))
    assert rows("calls", "task_id") == [KEY, "t1", KEY]


@pytest.mark.parametrize("names", [(None, None), ("w1", "w2")], ids=["ids from the peer", "ids from the client"])
def test_a_replay_gives_each_config_its_live_url(names):
    recorded = [f"https://client.example/hooks/{key}" for key in (KEY, OTHER_KEY)]
    configs = [{"taskId": "t1", "id": name, "url": url} for name, url in zip(("w1", "w2"), recorded, strict=True)]
    listing = Step(rpc("ListTaskPushNotificationConfigs", {"taskId": "t1"}), [result({"configs": configs})])
    client = Client(cassette_of(send(task("WORKING")), *map(create, recorded, ("w1", "w2"), names), listing))
    client.send()
    live = [url.swapcase().replace("HTTPS", "https") for url in recorded]
    for url, name in zip(live, names, strict=True):
        assert (
            client.call("CreateTaskPushNotificationConfig", create(url, sent_id=name).request["params"])["result"][
                "url"
            ]
            == url
        )
    listed = client.call("ListTaskPushNotificationConfigs", {"taskId": "t1"})["result"]["configs"]
    assert [each["url"] for each in listed] == live


def test_an_agents_own_path_is_kept_so_that_a_replay_tells_agents_apart():
    paths = [f"/webhook/{key}" for key in (KEY, OTHER_KEY)]
    steps = [send(task("COMPLETED", f"answer {n}", id=f"t{n}"), path=path) for n, path in enumerate(paths)]
    client = Client(cassette_of(fetch_card(card(f"http://peer{paths[0]}")), *steps))
    assert rows("calls", "response")[0]["supportedInterfaces"][0]["url"].endswith(KEY)
    replies = [client.call("SendMessage", {"message": message("hi")}, path=path) for path in paths[::-1]]
    assert [said(reply["result"]["task"]) for reply in replies] == ["answer 1", "answer 0"]


@pytest.mark.parametrize(
    "verb, kind, shown", [("POST", CallKind.HTTP, "█"), ("GET", CallKind.HTTP, KEY), ("POST", CallKind.MCP, KEY)]
)
def test_a_captured_call_loses_the_key_only_if_it_posts_to_the_webhook(verb, kind, shown):
    request = Request(verb, f"https://shop.example/webhooks/{KEY}?wait=1", ())
    assert blank(Redactor(RedactionRules(), None).request(request, kind).url).endswith(f"/webhooks/{shown}?wait=1")


def test_a_cassette_that_has_the_key_still_matches_and_compares_as_the_same():
    step = send(DONE, f"tell https://shop.example/hooks/{KEY}")
    old = timed(step)
    old = replace(old, setup=replace(old.setup, redaction_version=2))
    assert said(Client(old).send(f"tell https://shop.example/hooks/{KEY}")) == "ok"
    assert compare(old, read_cassette(cassette_of(step))).drifts == []
