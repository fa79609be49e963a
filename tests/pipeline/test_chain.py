"""The pipeline as a whole, with no server and no socket."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace

from a2atap.model.traffic import EndReason, header
from a2atap.pipeline.handler import UpstreamResponse, chain
from a2atap.rewrite.rewriter import Rewriter
from support.pipeline import body_of, in_process_tap
from support.recordings import rows
from support.replaying import Client, timed
from support.traffic import CUT, lifecycle, send, stream, task

DONE = send(task("COMPLETED", "booked"), "book")


def rewriter(rule):
    made = Rewriter(["peer"], print)
    made.add(made.reader.parse(rule))
    return made


def test_an_untouched_call_comes_back_unread_so_that_a_proxy_can_relay_it():
    with in_process_tap(rewriter=rewriter('drop when text == "other"')) as tap:
        response = asyncio.run(tap.handle(DONE))
    assert isinstance(response, UpstreamResponse) and response.call.raw.body == DONE.request_bytes and tap.sent == []


def test_an_untouched_call_that_is_read_is_sent_and_recorded():
    with in_process_tap() as tap:
        assert body_of(tap.call(DONE)) == DONE.reply_bytes
    assert [each.body for each in tap.sent] == [DONE.request_bytes] and rows("delegations", "reply") == ["booked"]


def test_a_replayed_unary_call_is_whole_and_recorded_before_it_is_returned():
    with in_process_tap(replayer=Client(timed(DONE)).replayer) as tap:
        head, body, ended = asyncio.run(tap.handle(DONE))
        assert rows("calls", "replayed", "ended") == [(True, "ok")]
    assert header(head.headers, "content-length") == str(len(body.data)) and ended is EndReason.OK and tap.sent == []


def test_a_rewrite_applies_to_a_replayed_stream_and_the_recording_has_what_the_client_got():
    step = stream(lifecycle("a"), "book")
    with in_process_tap(replayer=Client(timed(step)).replayer, rewriter=rewriter("cut=2")) as tap:
        head, *events, ended = tap.call(step)
    assert (header(head.headers, "transfer-encoding"), len(events), ended) == ("chunked", 2, EndReason.PEER_CLOSED)
    assert rows("calls", "replayed", "rewritten", "ended") == [(True, "cut=2", "peer-closed")]
    assert len(rows("events")) == 2


def test_a_stream_that_the_peer_cuts_is_cut_for_the_client():
    with in_process_tap(rewriter=rewriter("delay=1ms")) as tap:
        assert tap.call(stream([lifecycle()[0], CUT]))[-1] is EndReason.PEER_CLOSED
    assert rows("calls", "ended") == ["peer-closed"]


def test_a_middleware_can_change_the_request_for_those_after_it():
    async def change_text(call, next_handler):
        return await next_handler(call.with_request(replace(call.raw, body=call.raw.body.replace(b"book", b"undo"))))

    async def last(call):
        return call

    with in_process_tap() as tap:
        call = asyncio.run(tap.handle(DONE)).call
        changed = asyncio.run(chain([None, change_text], last)(call))
    assert (call.a2a_request.text, changed.a2a_request.text) == ("book", "undo")
    assert json.loads(changed.raw.body) == json.loads(changed.request.body)


def test_a_fault_in_mid_stream_fails_a_replay(monkeypatch):
    async def broken(*_):
        raise KeyError
        yield

    monkeypatch.setattr("a2atap.replay.replayer.Replayer.answer", broken)
    with in_process_tap(replayer=Client(timed(DONE)).replayer) as tap:
        assert tap.call(DONE) == [EndReason.INTERRUPTED]
    assert "KeyError" in str(tap.results.misses[0]) and tap.results.errors() and tap.sent == []


def test_a_fault_lets_a_recorded_call_pass(monkeypatch):
    monkeypatch.setattr("a2atap.pipeline.classify.decode_request", lambda *_: 1 / 0)
    with in_process_tap() as tap:
        assert body_of(tap.call(DONE)) == DONE.reply_bytes


def test_the_pipeline_and_the_plain_server_load_no_mitmproxy():
    modules = "a2atap.server.session, a2atap.pipeline.interventions.replay"
    code = f"import sys, {modules}; sys.exit('mitmproxy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
