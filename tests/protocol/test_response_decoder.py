import gzip
from dataclasses import replace

from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import EndReason, Frame, Request
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.requests import decode_request
from support.traffic import encode, result, rpc, task

WORKING = encode(result({"task": task("WORKING")}))


def decoder_for(method):
    return ResponseDecoder(decode_request(Request("POST", "http://peer/", (), encode(rpc(method, {})))))


def kinds(decoder, *parts):
    return [event and event.kind for part in parts for _, event in decoder.feed(part)]


def test_a_compressed_stream_gives_its_events_wherever_it_is_cut():
    body = gzip.compress(b"data: " + WORKING + b"\n\n: keep-alive\n\ndata: {\n\n")
    head = ResponseHead(200, (("content-encoding", "gzip"),))
    for cut in range(len(body)):
        parts = head, Frame(0, body[:cut]), Frame(0, body[cut:]), EndReason.OK
        assert kinds(decoder_for("SendStreamingMessage"), *parts) == ["task", None, "undecodable"]


def test_the_status_and_the_ending_decide_what_a_body_is():
    def read(status, ending):
        return kinds(decoder_for("SendMessage"), ResponseHead(status, ()), Frame(0, WORKING), ending)

    assert read(200, EndReason.OK) == ["task"]
    assert read(500, EndReason.OK) == ["error"]
    assert read(200, EndReason.PEER_CLOSED) == ["undecodable"]
    assert kinds(decoder_for("SendMessage"), EndReason.UNREACHABLE) == []


def test_a_frame_is_decoded_again_only_if_it_or_the_status_has_changed():
    decoder, frame = decoder_for("SendMessage"), Frame(0, WORKING)
    assert decoder.event_of(frame) is decoder.event_of(frame)
    assert decoder.event_of(replace(frame, data=WORKING.replace(b"WORKING", b"FAILED"))).state == "failed"
    assert decoder.event_of(frame).state == "working"
    decoder.event_of(ResponseHead(500, ()))
    assert decoder.event_of(frame).kind == "error"
