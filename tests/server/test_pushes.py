import json
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from support.cli import Tap, a2atap, forward
from support.recordings import on_disk, rows
from support.replaying import gist
from support.sockets.scripted import call, scripted
from support.sockets.sdks import play, program, running_agent
from support.traffic import Step, chunk, encode, message, poll, result, rpc, send, stream, task, update
from support.waiting import free_port, wait_for

TAKEN = Step(None, [b"thanks"], status=202)
CREDENTIALS = {"X-A2A-Notification-Token": "token-12345", "Authorization": "Bearer secret-12345"}
EVENTS = [update("WORKING"), chunk("real"), update("COMPLETED")]


def config(url, token="token-12345", secret="secret-12345"):
    return {"url": url, "token": token, "authentication": {"scheme": "Bearer", "credentials": secret}}


def registering(webhook, **credentials):
    configuration = {"returnImmediately": True, "taskPushNotificationConfig": config(webhook, **credentials)}
    step = send(task("SUBMITTED"))
    return replace(step, request=rpc("SendMessage", {"message": message("hi"), "configuration": configuration}))


def given_to(peer):
    return json.loads(peer.received[0].body)["params"]["configuration"]["taskPushNotificationConfig"]["url"]


def push(url, event):
    return httpx.post(url, content=encode(event), headers=CREDENTIALS, trust_env=False)


def record_pushes(*flags):
    """Returns what the webhook got."""
    with scripted(*[TAKEN] * 3) as webhook, scripted(step := registering(f"{webhook.url}/hook?a=1")) as peer:
        with Tap("record", *forward(peer=peer.url), "--capture-push", "--cassette", "c.jsonl", *flags) as tap:
            call(tap.url, step)
            assert all(push(given_to(peer), event).is_success for event in EVENTS)
    return webhook.received


def bodies(received):
    return [json.loads(each.body) for each in received]


@pytest.mark.parametrize("sdk, flags", [("py", ["--binding", "rest"]), ("py03", []), ("js", [])])
def test_real_pushes_are_captured_replayed_and_rewritten(agent, sdk, flags):
    with Tap("record", *forward(peer=agent(sdk)), "--capture-push", "--cassette", "c.jsonl") as tap:
        real = play(sdk, tap.url, "push", *flags)
    assert real["push"]["ok"] and rows("transitions", "to", "via")[-1] == ("completed", "push")
    assert rows("delegations", "state", "reply") == [("completed", "done")] and b"peer-token" not in on_disk()
    with Tap("replay", "c.jsonl") as tap:
        assert play(sdk, tap.url, "push", *flags) == real
    assert tap.code == 0 and rows("transitions", "to", "via")[-1] == ("completed", "push")
    with Tap("record", *forward(peer=agent(sdk)), "--capture-push", "--rewrite", "text=fake") as tap:
        assert play(sdk, tap.url, "push", *flags)["push"]["text"] == "fake"
    assert "done" not in json.dumps(rows("events", "body"))


def test_over_grpc_and_the_proxy():
    with running_agent("py", "--grpc-port", str(free_port())) as url:
        command = "--", *program("py", "client"), url, "push", "manage", "--binding", "grpc"
        real = a2atap("record", "--capture-push", "--cassette", "c.jsonl", *command)
    assert real.returncode == 0 and "push" in rows("transitions", "via") and b".a2atap/push" not in on_disk()
    assert a2atap("replay", "c.jsonl", "--offline", *command).stdout == real.stdout


def test_the_webhook_gets_each_push_as_it_was_sent():
    received = record_pushes()
    assert [(each.path, each.body) for each in received] == [("/hook?a=1", encode(event)) for event in EVENTS]
    assert CREDENTIALS.items() <= dict(received[0].headers).items() and b"-12345" not in on_disk()
    assert rows("tasks", "states", "text") == [(["submitted", "working", "completed"], "real")]
    assert rows("calls", "method", "status")[1:] == [("PushNotification", 202)] * 3


def test_the_peer_never_learns_the_webhook_nor_the_client_the_taps_url():
    refusing = Step(None, [b"no"], status=401)
    with scripted(refusing, TAKEN) as webhook, scripted(step := registering(webhook.url)) as peer:
        with Tap("record", *forward(peer=peer.url), "--capture-push") as tap:
            call(tap.url, step)
            ours = given_to(peer)
            assert peer.received[0].body == step.request_bytes.replace(webhook.url.encode(), ours.encode())
            listing = Step(
                rpc("ListTaskPushNotificationConfigs", {"taskId": "t1"}), [result({"configs": [config(ours)]})]
            )
            peer.pending.append(listing)
            assert json.loads(call(tap.url, listing))["result"] == {"configs": [config(webhook.url)]}
            assert push(ours, EVENTS[0]).status_code == 401
            assert httpx.get(f"{ours}?validationToken=x", trust_env=False).text == "thanks"
            elsewhere = (ours[:-1], f"http://{urlsplit(ours).netloc}/", tap.url + urlsplit(ours).path[:-1])
            assert [push(url, EVENTS[0]).status_code for url in elsewhere] == [404] * 3
            with httpx.Client(proxy=f"http://{urlsplit(ours).netloc}") as client:
                assert client.get(webhook.url).status_code == 404
    assert [each.path for each in webhook.received] == ["/", "/?validationToken=x"] and len(peer.received) == 2
    assert ours[-20:].encode() not in on_disk()


@pytest.mark.parametrize("flags", [[], ["--rewrite", "delay=1ms"]])
def test_a_url_that_the_peer_repeats_is_swapped_back_and_a_login_in_it_is_used(flags):
    with (
        scripted(TAKEN, TAKEN) as webhook,
        scripted(step := registering(url := webhook.url.replace("//", "//me:pass-12345@"))) as peer,
    ):
        with Tap("record", *forward(peer=peer.url), "--capture-push", "--cassette", "c.jsonl", *flags) as tap:
            call(tap.url, step)
            httpx.post(given_to(peer), json=EVENTS[0], trust_env=False)
            telling = task("COMPLETED", given_to(peer), id="t2")
            peer.pending += (steps := [send(telling), stream([{"task": telling}])])
            assert all(url.encode() in call(tap.url, each) for each in steps)
    assert webhook.received[0].headers["Authorization"] == "Basic bWU6cGFzcy0xMjM0NQ=="
    assert b"pass-12345" not in on_disk() and given_to(peer)[-20:].encode() not in on_disk()
    assert a2atap("show", "--cassette", "c.jsonl").returncode == 0


def test_a_webhook_that_is_down_is_a_failure_for_the_peer():
    with scripted(step := registering(f"http://127.0.0.1:{free_port()}")) as peer:
        with Tap("record", *forward(peer=peer.url), "--capture-push") as tap:
            call(tap.url, step)
            assert push(given_to(peer), EVENTS[0]).status_code == 502
    assert rows("calls", "ended") == ["ok", "unreachable"] and "not taken by the webhook" in tap.log


def test_a_peer_elsewhere_needs_a_public_url():
    done = a2atap("record", *forward(far="https://peer.invalid"), "--capture-push")
    assert done.returncode == 2 and "--public-url" in done.stderr and not Path("a2atap.db").exists()
    port = free_port()
    with scripted(TAKEN) as webhook, scripted(step := registering(webhook.url)) as peer:
        flags = "--capture-push", "--public-url", "https://tap.invalid/in/", "--push-listen", port
        with Tap("record", *forward(peer=peer.url), *flags) as tap:
            call(tap.url, step)
            assert given_to(peer).startswith("https://tap.invalid/in/.a2atap/push/")
            assert push(f"http://127.0.0.1:{port}{urlsplit(given_to(peer)).path}", EVENTS[0]).text == "thanks"


def test_replay_pushes_to_the_live_webhook_with_the_live_credentials():
    record_pushes()
    with scripted(*[TAKEN] * 3) as webhook, Tap("replay", "c.jsonl") as tap:
        call(tap.url, registering(f"{webhook.url}/other", token="new-token", secret="new-secret"))
        wait_for(lambda: len(webhook.received) == 3, "the pushes")
        assert gist(json.loads(call(tap.url, poll({"id": "t1"})))["result"]) == "completed real"
    assert bodies(webhook.received) == EVENTS and {each.path for each in webhook.received} == {"/other"}
    assert [webhook.received[0].headers[name] for name in CREDENTIALS] == ["new-token", "Bearer new-secret"]


def test_pushes_agree_with_a_rewritten_task_and_the_cassette_keeps_the_peers_own():
    [only] = bodies(record_pushes("--rewrite", "state=failed"))
    assert only["statusUpdate"]["status"]["state"] == "TASK_STATE_FAILED" and rows("tasks", "states") == [["failed"]]
    with scripted(*[TAKEN] * 3) as webhook, Tap("replay", "c.jsonl") as tap:
        call(tap.url, registering(webhook.url))
        wait_for(lambda: len(webhook.received) == 3, "the pushes")
    assert bodies(webhook.received) == EVENTS


def test_a_rule_can_lose_or_delay_a_push_but_only_if_it_names_pushes():
    rules = 'drop after=1 times=1 when method == "PushNotification"', 'corrupt after=1 when peer == "peer"'
    assert bodies(record_pushes("--rewrite", rules[0], "--rewrite", rules[1])) == [EVENTS[0], EVENTS[2]]
    assert rows("calls", "rewritten") == [None, None, rules[0], None] and rows("tasks", "text") == [""]


def test_a_cassette_without_pushes_says_so():
    with scripted(step := registering("http://127.0.0.1:9/")) as peer:
        with Tap("record", *forward(peer=peer.url), "--cassette", "c.jsonl") as tap:
            call(tap.url, step)
    with Tap("replay", "c.jsonl") as tap:
        call(tap.url, step)
    assert given_to(peer) == "http://127.0.0.1:9/" and "Record it with --capture-push" in tap.log
