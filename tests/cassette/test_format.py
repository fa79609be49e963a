import base64
import gzip
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from a2atap import BadInput, open_cassette, open_recording
from a2atap.cassette.reader import read_cassette
from a2atap.cassette.writer import write_cassette
from a2atap.model.traffic import EndReason
from a2atap.protocol.decode.requests import decode_request
from a2atap.query.sources import CAPTURED_SOURCES, SOURCES
from a2atap.replay.matching.misses import Miss
from a2atap.replay.replayer import Replayer, replay_setup
from a2atap.store.read.cassettes import as_cassette, as_recording
from support.damage import CASSETTE, edited, mistyped
from support.recordings import DB
from support.replaying import cassette_of, drain
from support.sockets.sdks import ROOT
from support.strategies import documents
from support.traffic import CUT, JSON, bearer, card, error, fetch_card, lifecycle, poll, result, send, stream, task

KEY = "key-91be02d7c5aa"
STEPS = [
    fetch_card(card("http://peer/")),
    stream(
        [b": ping\n\n", *lifecycle("café ", "\u2028\x1b\ud800"), b"event: error\r\ndata: %s\r\n\r\n" % error(-32603)]
    ),
    send(task("WORKING", id="t2"), reply_headers=JSON | {"X-Odd": "\udcff"}),
    poll(task("COMPLETED", "done", id="t2")),
    send(gzip.compress(result({"task": task("FAILED", id="t3")})), reply_headers=JSON | {"Content-Encoding": "gzip"}),
    send(b"\xff\x00 binary"),
    send(b"<html>", status=502),
    send(b"", status=None),
    stream([b"data: {oops\n\n", b"data: half", CUT]),
]


@pytest.mark.parametrize("source", [name for name, source in SOURCES.items() if source not in CAPTURED_SOURCES])
def test_a_cassette_reads_as_its_run_did(source):
    def comparable(traffic):
        varying = ("at", "duration", "first_event", "response_headers", "peer_time", "waiting_time", "lag")
        return [{name: value for name, value in row.items() if name not in varying} for row in traffic.query(source)]

    path = cassette_of(*STEPS)
    assert comparable(open_cassette(path)) == comparable(open_recording()) != []


def test_it_is_readable_and_keeps_invalid_replies_exactly():
    path = cassette_of(*STEPS)
    assert '"parts":[{"text":"café "}]' in path.read_text() and "\x1b" not in path.read_text()
    assert sum("event" in json.loads(line) for line in path.read_text().splitlines()) == 15
    replies = [exchange.reply for exchange in read_cassette(path).exchanges]
    assert [b"".join(frame.data for frame in replies[n].frames) for n in (5, 6, 8)] == [
        STEPS[n].reply_bytes for n in (5, 6, 8)
    ]
    assert replies[1].frames[-1].data.startswith(b"event: error\r\ndata: {")


def test_it_has_no_secret_and_no_fingerprint(monkeypatch):
    parts = [{"text": KEY}, {"raw": base64.b64encode(KEY.encode()).decode()}]
    path = cassette_of(send(task("COMPLETED", artifacts=[{"artifactId": "a", "parts": parts}]), headers=bearer(KEY)))
    assert KEY not in path.read_text() and "[redacted:" not in path.read_text()
    assert base64.b64encode(b"[redacted]").decode() in path.read_text()
    monkeypatch.setenv("KEY", KEY)
    checks = open_cassette(path).check(
        *(f'no call where {field} contains env("KEY")' for field in ("headers", "request"))
    )
    assert [check.status for check in checks] == ["error", "passed"]


@pytest.mark.parametrize("encoding, newline", [("utf-8-sig", "\r\n"), ("utf-8", "\n\n \n"), ("utf-16", "\r\n")])
def test_an_editor_may_save_it_again(encoding, newline):
    path = cassette_of(*STEPS)
    before = read_cassette(path)
    path.write_bytes(path.read_text().replace("\n", newline).encode(encoding))
    assert read_cassette(path) == before


def test_any_missing_line_or_cut_is_refused_with_a_line_number():
    lines = cassette_of(*STEPS).read_text().splitlines(keepends=True)
    whole = "".join(lines)
    damaged = ["".join(lines[:n] + lines[n + 1 :]) for n in range(len(lines))]
    damaged += [whole[:n] for n in range(0, len(whole) - 1, 97)] + ["".join(lines[:n]) for n in range(len(lines))]
    for text in [*damaged, whole + whole, "".join(lines[:1] + lines[5:])]:
        Path("bad.jsonl").write_text(text)
        with pytest.raises(BadInput, match=r"^bad\.jsonl:\d+: "):
            read_cassette(Path("bad.jsonl"))


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ('"format":1', '"format":99', "c.jsonl:1: it has format 99"),
        ('"status":200', '"status":"200"', "c.jsonl:3: status"),
        ('"status":200', '"staus":200,"status":200', "c.jsonl:3: staus"),
        ('"application/json"', '"a\\r\\nInjected: 1"', "one line of text"),
        ('{"reply"', '<<<<<<< HEAD\n{"reply"', "c.jsonl:3: it has a merge conflict"),
        ('"redact":[]', '"redact":["("]', "c.jsonl:1: .*not a valid regex"),
        ('"redact":[]', '"redact":["(?a)(?u)x"]', "c.jsonl:1: .*not a valid regex"),
        ('"secret_env":[]', '"secret_env":["\\ud800"]', "c.jsonl:1: secret_env"),
        ('"recorded":"2', '"recorded":"9', "c.jsonl:1: it can't have been recorded in the year 9"),
    ],
)
def test_damage_is_named(old, new, complaint):
    path = cassette_of(send(task("COMPLETED")))
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(BadInput, match=complaint):
        read_cassette(path)


def test_a_recording_and_a_cassette_are_not_mistaken_for_each_other():
    path = cassette_of()
    with pytest.raises(BadInput, match="is a recording, not a cassette"):
        read_cassette(DB)
    with pytest.raises(BadInput, match="--cassette"):
        open_recording(path)


KEPT = [json.loads(line) for line in CASSETTE.read_text().splitlines()]
SHORT = [KEPT[0], *(line for line in KEPT if {line.get(kind) for kind in ("call", "reply", "event", "end")} & {1, 2})]
SHORT += [{"a2atap": "end", "calls": 2}]
OPTIONAL = {
    "a2atap": ["incomplete"],
    "call": ["push", "truncated", "cause"],
    "event": ["form", "sse"],
    "end": ["reason"],
}
NEARLY_RIGHT = [
    *("unfinished", "truncated", "message", "trailers", "sse", "unreachable", "interrupted", "peer-closed", "proxy"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "1900-01-01", "http://h/\ud800", "http://\udcff@h/ \n"),
    *(True, 204, 304, 999, 999_999_999, "é", "a\0", "\udcff", "\ud800\ndata: {}\n\n", ["\ud800"], ["$..["], ["."]),
    *({"\ud800": "http://h"}, {"content-encoding": "br"}, {"content-type": "application/grpc"}, {"é": "字"}),
    {"call": 1, "link": "process", "caller": "\ud800"},
]


@st.composite
def edited_cassettes(draw):
    lines, values = list(SHORT), st.sampled_from(NEARLY_RIGHT) | documents
    for index in draw(st.lists(st.integers(0, len(lines) - 1), min_size=1, max_size=2, unique=True)):
        key = draw(st.sampled_from([*(line := lines[index]), *OPTIONAL.get(next(iter(line)), ())]))
        lines[index] = draw(edited(line, values) | values.map(lambda value, old=line, key=key: old | {key: value}))
    return "\n".join(map(json.dumps, lines)).encode()


@settings(suppress_health_check=list(HealthCheck))
@given(edited_cassettes() | mistyped("\n".join(map(json.dumps, SHORT))).map(str.encode))
def test_no_edit_does_worse_than_a_refusal(content):
    (path := Path("edited.jsonl")).write_bytes(content)
    try:
        cassette = read_cassette(path)
    except BadInput as refusal:
        assert str(refusal).startswith("edited.jsonl:")
        return
    replayer = Replayer(cassette, replay_setup(cassette))
    for exchange in cassette.exchanges:
        answer = replayer.answer(exchange.peer, exchange.request, decode_request(exchange.request), ())
        if not isinstance(answer, Miss) and exchange.ended is EndReason.OK:
            assert drain(answer)
    with as_recording(cassette) as opened:
        rows = {name: [dict(row) for row in opened.rows(source)] for name, source in SOURCES.items()}
        write_cassette(as_cassette(opened), path)
    assert len(rows["calls"]) == len(cassette.exchanges) == len(read_cassette(path).exchanges)


@pytest.mark.parametrize("kept", ["tests/fixtures/format-1.jsonl", "recordings/trip.jsonl"])
def test_a_cassette_of_format_1_opens_whole(kept):
    open_cassette(shutil.copy(ROOT / kept, "c.jsonl")).expect(
        "exactly 3 cards",
        'exactly 3 delegations where state == "completed"',
        'some delegation where peer == "hotels" and turns == 2 and reply contains "Casa do Rio"',
    )
