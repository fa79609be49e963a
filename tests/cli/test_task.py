"""`task`, and the files and metadata of `send`, against the official SDKs' agents and scripted ones."""

import base64
import json
from pathlib import Path

import httpx
import pytest

from a2atap.client.messages import FILE_BYTES
from support.cli import a2atap
from support.sockets.scripted import scripted
from support.traffic import Step, card, fetch_card, message, result, task
from support.waiting import free_port

INTERFACES = [
    ("py", "jsonrpc", "1.0"),
    ("py", "rest", "1.0"),
    ("js", "rest", "1.0"),
    ("py03", "jsonrpc", "0.3"),
    ("py03", "rest", "0.3"),
]


def printed(*words):
    done = a2atap(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def start_slow_task(url, version, seconds):
    if version == "1.0":
        method, params = "SendMessage", {"message": message(f"slow {seconds}")}
        params["configuration"] = {"returnImmediately": True}
    else:
        said = {
            "kind": "message",
            "messageId": "m",
            "role": "user",
            "parts": [{"kind": "text", "text": f"slow {seconds}"}],
        }
        method, params = "message/send", {"message": said, "configuration": {"blocking": False}}
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    answer = httpx.post(url, json=request, headers={"A2A-Version": version}, trust_env=False).json()["result"]
    return answer.get("task", answer)["id"]


def answering(*results):
    return scripted(fetch_card(card()), *(Step({}, [result(each)]) for each in results))


@pytest.mark.parametrize(("sdk", "binding", "version"), INTERFACES)
def test_a_task_is_got_canceled_and_followed_in_the_shape_of_1_0(agent, sdk, binding, version):
    url, flags = agent(sdk), ("--binding", binding, "--protocol", version)
    task_id = start_slow_task(url, version, 30)
    found = printed("task", "get", url, task_id, "--history", 5, *flags)
    assert (found["id"], found["status"]["state"], "kind" in found) == (task_id, "TASK_STATE_WORKING", False)
    assert (found["history"][0]["role"], found["history"][0]["parts"][0]["text"]) == ("ROLE_USER", "slow 30")
    assert printed("task", "cancel", url, task_id, *flags)["status"]["state"] == "TASK_STATE_CANCELED"
    missing = a2atap("task", "get", url, "no/such task", "--json", *flags)
    assert (missing.returncode, missing.stdout) == (1, "") and "GetTask got" in missing.stderr

    task_id = start_slow_task(url, version, 1.5)
    followed = printed("task", "subscribe", url, task_id, *flags)
    assert (followed["task_id"], followed["state"], followed["reply"]) == (task_id, "completed", "done")


@pytest.mark.parametrize("binding", ["jsonrpc", "rest"])
def test_a_listing_is_filtered_and_follows_its_pages(agent, binding):
    url, context = agent("py"), f"listed-over-{binding}"
    ids = {printed("send", url, text, "--context", context)["task_id"] for text in ("echo a", "echo b", "ask")}
    listing = "task", "list", url, "--binding", binding, "--context", context
    assert {each["id"] for each in printed(*listing, "--page-size", 1)["tasks"]} == ids
    first = printed(*listing, "--limit", 2, "--since", "2020-01-01")
    rest = printed(*listing, "--page-token", first["nextPageToken"])
    assert (len(first["tasks"]), {each["id"] for each in first["tasks"] + rest["tasks"]}) == (2, ids)
    assert printed(*listing, "--since", "2999-01-01T00:00:00Z")["tasks"] == []
    [_, row] = a2atap(*listing, "--state", "input-required").stdout.splitlines()
    assert "input-required" in row and "which colour?" in row


def test_json_rpc_of_0_3_has_no_listing(agent):
    done = a2atap("task", "list", agent("py03"), "--binding", "jsonrpc")
    assert done.returncode == 1 and "0.3 has no listing over JSON-RPC" in done.stderr


def test_a_page_token_that_loops_is_an_error():
    with answering(*({"tasks": [task("WORKING")], "nextPageToken": token} for token in "aba")) as peer:
        done = a2atap("task", "list", peer.url)
    assert done.returncode == 1 and "page 3 has a page token that was used before" in done.stderr


@pytest.mark.parametrize("words", [("get", "t1"), ("list",)])
def test_a_reply_of_another_shape_is_an_error(words):
    with answering({"tasks": 7, "hello": 1}) as peer:
        done = a2atap("task", words[0], peer.url, *words[1:])
    assert done.returncode == 1 and "got a reply that is not a" in done.stderr


def test_a_task_is_shown_as_text_without_the_users_secret():
    with answering(task("FAILED", "the key is s3cr3t-Zq81LmPw \x1b[2J", says="no paper")) as peer:
        done = a2atap("task", "get", peer.url, "t1", "-H", "X-Api-Key: s3cr3t-Zq81LmPw")
    assert done.returncode == 0 and all(each in done.stdout for each in ("failed", "no paper", "the key is"))
    assert "s3cr3t" not in done.stdout and "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("task get URL t1", 3, "cannot reach"),
        ("task get URL", 2, "needs the task's id"),
        ("task list URL t1", 2, "takes no task id"),
        ("task cancel URL t1 --history 0", 2, "--history can't be used with `task cancel`"),
        ("task get URL t1 --page-size 3", 2, "--page-size can't be used"),
        ("task list URL --state wroking", 2, "working"),
        ("task list URL --since yesterday", 2, "not an ISO 8601 time"),
        ("send URL hi --file nothing.txt", 2, "cannot read nothing.txt: No such file"),
        ("send URL hi --file .", 2, "it is a folder"),
        ("send URL hi --file half --file half", 2, "16 MiB in all"),
        ("send URL hi --metadata [1]", 2, "--metadata must be a JSON object"),
        ("send URL hi --metadata {", 2, "--metadata is not JSON"),
    ],
)
def test_a_mistake_is_named(words, code, cause):
    with Path("half").open("wb") as half:
        half.truncate(FILE_BYTES // 2 + 1)
    done = a2atap(*words.replace("URL", f"http://127.0.0.1:{free_port()}").split())
    assert done.returncode == code and cause in done.stderr


@pytest.mark.parametrize(("sdk", "binding", "version"), INTERFACES[:4])
def test_files_and_metadata_reach_the_agent(agent, sdk, binding, version):
    Path("café #1.png").write_bytes(content := bytes(range(256)))
    Path("notes.tar.gz").write_bytes(b"\x1f\x8b")
    url, flags = agent(sdk), ("--binding", binding, "--protocol", version)
    files = "--file", "café #1.png", "--file", "notes.tar.gz"
    sent = printed("send", url, "echo hi", *files, "--metadata", '{"order": "7"}', *flags)
    received = printed("task", "get", url, sent["task_id"], "--history", 9, *flags)["history"][0]
    assert received["metadata"] == {"order": "7"}
    assert [(part["filename"], part["mediaType"], base64.b64decode(part["raw"])) for part in received["parts"][1:]] == [
        ("café #1.png", "image/png", content),
        ("notes.tar.gz", "application/gzip", b"\x1f\x8b"),
    ]
