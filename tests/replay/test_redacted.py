"""Matching and comparing where redaction hides part of a message."""

import base64
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from a2atap.cassette.reader import read_cassette
from a2atap.replay.diff import compare
from a2atap.store.read.cassettes import as_cassette
from a2atap.store.read.recording import Recording
from support.cli import a2atap
from support.replaying import Client, cassette_of, said, timed
from support.sockets.sdks import ROOT
from support.traffic import JSON, bearer, message, send, task

LEGACY = ROOT / "tests/fixtures/legacy-redaction.jsonl"
"""Written by a release with version 1 of the redaction rules, from these parts and headers. Call n answers "n"."""
DSN = "postgres://ann:hunter2-91be02@db.example/trips"
JSON_URL = '{"link": "https://files.example/b?key=faro"}'
REQUESTS = [
    ([{"url": "https://files.example/airport?code=LIS"}], {}),
    (
        [
            {"text": "see https://files.example/a?code=OPO"},
            {"data": {"links": {"a": "https://files.example/a?code=OPO&token=eth"}}},
        ],
        {},
    ),
    ([{"text": "a hotel in portugal"}], {"Cookie": "region=portugal; theme=dark"}),
    ([{"data": {"url": "https://swap.example/", "token": "ETH", "raw": JSON_URL}}], {}),
    ([{"url": "https://files.example/c?key=south-coast"}, {"text": "the south-coast file"}], {}),
    ([{"data": {"github_token": "ghp-4be1907cd2a35f68"}}], {}),
    ([{"data": {"github_token": "ghp-77aa01c3d9e24b50"}}], {}),
    ([{"data": {"credentials": {"user": "ann", "pin": 1234}}}], {}),
    ([{"data": {"credentials": {"user": "bob", "pin": 1234}}}], {}),
    ([{"text": f"could not reach {DSN} today"}], {}),
    (
        [
            {"url": "https://files.example/d?code=FAO"},
            {"data": {"slack_token": "xoxb-5e0c7a19b3f4", "api_key": "key-0c9d8e7f6a"}},
        ],
        {},
    ),
    ([{"text": "use 9f8e7d6c5b4a39281706"}], {"X-Api-Key": "acme.9f8e7d6c5b4a39281706"}),
    ([{"raw": "aW4gYWxlbnRlam8="}], {"Cookie": "region=alentejo"}),
    ([{"data": {"url": "https://swap.example/", "token": {"symbol": "ETH"}}}], {}),
]
KEY = "Zx81kQ7vB2nM5pL0aS9dF4gH"


def served(client, parts, headers=None):
    reply = client.call(
        "SendMessage", {"message": message("", parts=parts)}, headers={"A2A-Version": "1.0"} | (headers or {})
    )
    return said(reply["result"]["task"] if isinstance(reply, dict) else reply)


def answering(*parts, **sent):
    return send(task("COMPLETED", "ok"), message("", parts=list(parts), **sent))


def airport(code):
    return {"url": f"https://files.example/airport?code={code}"}


@pytest.mark.parametrize("order", [list, reversed])
def test_an_old_cassette_matches_its_own_requests_whether_the_rules_hide_less_or_more(order):
    client = Client(LEGACY, strict=True)
    numbered = list(order(list(enumerate(REQUESTS, start=1))))
    assert [served(client, *request) for _, request in numbered] == [str(number) for number, _ in numbered]


def test_an_old_cassette_warns_where_it_hid_a_value_and_is_lenient_only_there():
    client = Client(LEGACY)
    assert served(client, *REQUESTS[5]) == "6" and client.replayer.warnings == []
    assert served(client, [airport("JFK")]) == "1"
    [warning] = client.replayer.warnings
    assert "call 1" in warning and "redacted content in $.message.parts[0].url" in warning
    assert served(client, [airport("LIS&day=2")]) == served(client, [{"text": "a hotel in scotland"}]) == "miss"


@pytest.mark.parametrize("recorded, same", [("LIS", "LIS"), (KEY, KEY[::-1])])
def test_a_new_cassette_has_none_of_that_leniency(recorded, same):
    client = Client(cassette_of(answering(airport(recorded))))
    assert [served(client, [airport(code)]) for code in ("JFK", same)] == ["miss", "ok"]
    assert len(client.replayer.warnings) == (recorded == KEY)


def test_calls_that_are_added_to_a_cassette_change_its_version_only_if_it_hid_nothing():
    old, clean = read_cassette(LEGACY), timed(answering(airport("LIS")))
    clean_old = replace(clean, setup=old.setup)
    assert [each.extended_by(clean).setup.redaction_version for each in (old, clean_old)] == [1, 3]


@pytest.mark.parametrize(
    "sent, path",
    [
        ({"parts": [{"text": f"use {KEY}"}]}, "$.message.parts[0].text"),
        ({"parts": [{"raw": base64.b64encode(f"use {KEY}".encode()).decode()}]}, "$.message.parts[0].raw"),
        ({"metadata": {"api_key": KEY}}, "$.message.metadata.api_key"),
    ],
)
def test_a_match_on_redacted_content_is_warned_of_once_unless_that_is_ignored(sent, path):
    step = send(task("COMPLETED"), message("hi") | sent, headers=bearer(KEY))
    cassette_of(step)
    for ignore, expected in (([], 1), ([path], 0)):
        client = Client(ignore=ignore)
        client.begin(step), client.begin(step)
        assert [path in each and KEY not in each for each in client.replayer.warnings] == [True] * expected


def test_only_a_credential_may_be_absent_from_the_metadata():
    hidden = {"customer": "[redacted]", "api_key": "[redacted]", "credentials": {"user": "[redacted]"}}
    client = Client(timed(answering({"text": "hi"}, metadata=hidden)))
    assert [said(client.send(metadata=metadata)) for metadata in ({}, {"customer": "[redacted]"})] == ["miss", "ok"]


def test_a_rule_that_is_given_only_for_the_replay_applies_to_the_cassette_too():
    cassette = timed(answering({"text": "card 4111"}))
    client = Client(replace(cassette, setup=replace(cassette.setup, redact=(r"\d{4}",))))
    assert said(client.send("card 4111")) == "ok"


def test_diff_finds_the_redacted_values_in_prompts_metadata_and_replies():
    step = send(
        task("COMPLETED", "[redacted]"), message("", parts=[airport("[redacted]")], metadata={"key": "[redacted]"})
    )
    found = compare(timed(step), timed(step))
    paths = ("$.turns[0].prompt[0].url", "$.artifacts[0].parts[0]", "$.turns[0].metadata.key")
    assert (found.drifts, [each.redacted for each in found.unverified]) == ([], [paths])
    assert compare(timed(step), timed(step), ignore=paths).unverified == []


def test_the_commands_say_so():
    cassette_of(answering(airport(KEY)), path="a.jsonl")
    cassette_of(send(task("FAILED"), message("", parts=[airport(KEY[::-1])])), path="b.jsonl")
    same = a2atap("diff", "a.jsonl", "a.jsonl")
    assert (
        same.returncode == 0 and "$.turns[0].prompt[0].url" in same.stdout and "may differ in redacted" in same.stdout
    )
    same = a2atap("diff", "a.jsonl", "a.jsonl", "--json")
    assert json.loads(same.stdout) == [] and "may differ in redacted" in same.stderr
    [changed] = json.loads(a2atap("diff", "a.jsonl", "b.jsonl", "--json").stdout)
    assert changed["redacted"] == ["$.turns[0].prompt[0].url"]
    script = 'curl -sS -H "Content-Type: application/json" -H "A2A-Version: 1.0" -d "$0" "$A2ATAP_URL_PEER"'
    replayed = a2atap("replay", "a.jsonl", "--", "sh", "-c", script, json.dumps(answering(airport(KEY)).request))
    assert replayed.returncode == 0 and "hangs on redacted content" in replayed.stderr


def test_a_cassette_made_of_an_old_recording_has_the_old_version():
    shutil.copy(ROOT / "tests/fixtures/format-2.db", "old.db")
    with Recording.open(Path("old.db")) as recording:
        assert as_cassette(recording).setup.redaction_version == 1


@pytest.mark.parametrize(
    "source",
    [
        send(task("COMPLETED", id="t2"), "go", headers=bearer(KEY)),
        send(task("COMPLETED", id="t2"), message("", parts=[{"data": {"github_token": KEY}}])),
        send(task("COMPLETED", id="t2", metadata={"upload_token": KEY}), "go"),
        send(task("COMPLETED", id="t2"), "go", reply_headers=JSON | {"Set-Cookie": f"sid={KEY}"}),
    ],
)
def test_a_message_matches_though_its_secret_was_learnt_from_a_later_call_or_a_reply(source):
    path = cassette_of(answering({"text": f"use {KEY} now"}), source)
    client = Client(path, strict=True)
    texts = ["use nothing now", f"use {KEY} or this now", f"use {KEY} later", f"use {KEY} now"]
    assert [said(client.send(text)) for text in texts] == ["miss", "miss", "miss", "ok"]
    assert KEY not in path.read_text() and "hangs on redacted content" in client.replayer.warnings[0]


def test_a_secret_that_nothing_later_could_have_revealed_has_to_be_known():
    client = Client(cassette_of(send(task("COMPLETED"), f"use {KEY}", headers=bearer(KEY))))
    assert said(client.send(f"use {KEY[::-1]}")) == "miss"


def test_each_call_of_an_old_cassette_matches_in_a_cassette_of_its_own():
    old = read_cassette(LEGACY)
    clients = [Client(replace(old, exchanges=[exchange])) for exchange in old.exchanges]
    found = [served(client, *request) for client, request in zip(clients, REQUESTS, strict=True)]
    assert found == [str(number) for number in range(1, len(REQUESTS) + 1)]


def of_version(version, *parts, reply="ok", **sent):
    cassette = timed(send(task("COMPLETED", reply), message("", parts=list(parts), **sent)))
    return replace(cassette, setup=replace(cassette.setup, redaction_version=version))


def test_diff_of_an_old_cassette_and_a_new_one_of_the_same_traffic_finds_no_change():
    steps = [
        send(task("COMPLETED", str(n), id=f"t{n}"), message("", parts=parts), headers={"A2A-Version": "1.0"} | headers)
        for n, (parts, headers) in enumerate(REQUESTS, start=1)
    ]
    old, new = read_cassette(LEGACY), read_cassette(cassette_of(*steps))
    for found in (compare(old, new), compare(new, old)):
        assert found.drifts == [] and len(found.unverified) == len(REQUESTS)


def test_diff_allows_for_what_only_one_side_hides_in_a_reply_or_in_metadata():
    hidden = read_cassette(cassette_of(send(task("COMPLETED", f"at {DSN}"), message("", parts=[]))))
    assert compare(of_version(1, reply=f"at {DSN}"), hidden).drifts == []
    old, new = of_version(1, reply=f"[redacted] {KEY}"), of_version(2, reply="portugal [redacted]")
    assert compare(old, new).drifts == []
    old = of_version(1, metadata={"url": "https://swap.example/", "token": "[redacted]"})
    assert compare(old, of_version(2, metadata={"url": "https://swap.example/", "token": "ETH"})).drifts == []


@pytest.mark.parametrize(
    "old, new",
    [
        (of_version(2, airport("[redacted]")), of_version(2, airport("JFK"))),
        (of_version(1, airport("LIS")), of_version(2, airport("[redacted]"))),
        (of_version(1, airport("[redacted]")), of_version(2, airport("LIS&day=2"))),
        (of_version(1, {"text": "a hotel in [redacted]"}), of_version(2, {"text": "a hotel in Oslo"})),
        (of_version(1, {"text": "[redacted]"}), of_version(2, {"text": "something else"})),
        (of_version(1, {"data": {"github_token": KEY}}), of_version(1, {"data": {"github_token": KEY[::-1]}})),
    ],
)
def test_diff_still_reports_what_the_change_of_rules_does_not_explain(old, new):
    assert [each.change for each in compare(old, new).drifts] == ["changed"]
