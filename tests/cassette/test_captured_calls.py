"""Cassettes of format 2, which have model, MCP and other HTTP calls."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from a2atap import BadInput, open_cassette, open_recording
from a2atap.cassette.reader import read_cassette
from a2atap.cassette.saving import save_cassette
from a2atap.model.traffic import NO_PEER, CallerIdentity, CallKind, ClientConnection, ParentLink
from support.captured.steps import (
    ALL,
    chat,
    chat_stream,
    deltas,
    download,
    event,
    mcp,
    play,
    tool_request,
    tool_result,
    usage,
)
from support.recordings import recording
from support.replaying import cassette_of, save
from support.sockets.sdks import ROOT
from support.traffic import card, fetch_card, send, task

BINARY, SPACED = bytes(range(256)), b'{ "price": 1.10 }\n'
CLIENT, PEER = (ClientConnection("1", "127.0.0.1", 1, CallerIdentity(name, is_step=False)) for name in (None, "peer"))


def record_whole_agent():
    with recording(capture=ALL, masks=("uuid",)) as session:
        session.play(fetch_card(card("http://peer/")))
        play(session, "model", chat("Buy paper", "Order paper"))
        delegation = session.ask(step := send(task("COMPLETED", "Sold")))
        streamed = [*deltas("In ", "stock"), event({"choices": [], **usage((12, 2))}), event(b"[DONE]")]
        play(session, "model", chat_stream(streamed), client=PEER)
        play(session, "mcp", mcp(tool_request(of="EUR"), [tool_result("1.10")]), client=CLIENT)
        play(session, "http", download(BINARY), download(SPACED, "application/json"))
        session.finish(delegation, step)
    return save()


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("source", ["model_calls", "tool_calls", "http_calls", "delegations"])
def test_it_reads_as_its_run_did(source):
    def comparable(traffic):
        varying = ("at", "duration", "first_event", "peer_time", "waiting_time", "lag", "call")
        return [{name: value for name, value in row.items() if name not in varying} for row in traffic.query(source)]

    assert comparable(open_cassette(record_whole_agent())) == comparable(open_recording()) != []


def test_calls_are_in_time_order_and_each_kind_has_its_own_numbers():
    first, *rest = lines_of(path := record_whole_agent())
    assert (first["format"], first["capture"], first["masks"]) == (2, list(ALL), ["uuid"])
    calls = [(line.get("kind"), line["call"]) for line in rest if "call" in line]
    assert calls == [(None, 1), ("model", 1), (None, 2), ("model", 2), ("mcp", 1), ("http", 1), ("http", 2)]
    assert '"messages":[{"role":"user","content":"Buy paper"}]' in path.read_text()


def test_it_keeps_who_made_each_call_and_the_exact_bytes_of_a_download():
    cassette = read_cassette(record_whole_agent())
    causes = [None, ParentLink(2, "process", "peer"), ParentLink(0, "process", NO_PEER), None, None]
    assert [exchange.cause for exchange in cassette.captured] == causes
    assert [exchange.reply.frames[0].data for exchange in cassette.captured[3:]] == [BINARY, SPACED]
    assert (cassette.setup.capture, cassette.setup.masks) == (ALL, ("uuid",))


@pytest.mark.parametrize("masks", [(), ("date",)])
def test_a_cassette_of_a2a_alone_stays_format_1(masks):
    first, *_ = lines_of(path := cassette_of(send(task("COMPLETED")), masks=masks))
    assert first["format"] == 1 and "capture" not in first and ("masks" in first) == bool(masks)
    assert read_cassette(path).setup.masks == masks


def test_a_cassette_with_only_model_calls_is_not_empty():
    cassette = replace(read_cassette(path := record_whole_agent()), exchanges=[])
    assert save_cassette(cassette, path) is None and read_cassette(path).exchanges == []


def test_misses_extend_it_with_their_causes_but_live_kinds_do_not():
    cassette = read_cassette(record_whole_agent())
    replayed_card, delegation = replace(cassette.exchanges[0], replayed=True), cassette.exchanges[1]
    captured = [replace(cassette.captured[0], replayed=True), *cassette.captured[1:]]
    replay = replace(cassette, exchanges=[replayed_card, delegation], captured=captured)
    added = cassette.extended_by(replay, live=[CallKind.HTTP]).captured[5:]
    assert [(each.kind, each.cause.call) for each in added] == [("model", 3), ("mcp", 0)]
    assert added[0].at > cassette.ended_at


def test_one_peers_cassette_has_no_captured_calls():
    alone = read_cassette(record_whole_agent()).of_peer("peer", "new")
    assert (len(alone.exchanges), alone.captured, alone.setup.capture) == (2, [], ())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format":2', '"format":1', "format 1 has no `capture`"),
        ('"model","mcp","http"', '"model","http"', "the kind mcp is not among"),
        ('"kind":"mcp"', '"kind":"ftp"', "kind: Input should be"),
        ('"calls":7', '"calls":8', "should have 8 calls, but has 7"),
    ],
)
def test_a_damaged_one_is_refused(old, new, cause):
    path = record_whole_agent()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(BadInput, match=cause):
        read_cassette(path)


def test_a_cassette_of_format_2_opens_whole():
    open_cassette(shutil.copy(ROOT / "tests/fixtures/format-2.jsonl", Path("c.jsonl"))).expect(
        'exactly 1 model_call where caller == "peer" and reply == "In stock"',
        "sum(input_tokens) == 52 over model_calls",
        'every tool_call has reply == "1.10"',
        "exactly 2 http_calls",
    )
