"""gRPC's framing and status, against protobuf's own reading of the same bytes."""

import base64
import gzip
import json
import struct
from itertools import pairwise

from a2a.types.a2a_pb2 import StreamResponse
from google.protobuf.json_format import MessageToDict, ParseDict
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from google.rpc.status_pb2 import Status
from hypothesis import given
from hypothesis import strategies as st

from a2atap.http import trailers
from a2atap.model.traffic import FrameKind
from a2atap.protocol.grpc import status
from a2atap.protocol.grpc.framing import Deframer
from a2atap.protocol.grpc.methods import Method
from a2atap.protocol.grpc.protos import UNKNOWN_FIELDS
from a2atap.util import jsontext
from support.damage import CASSETTE
from support.strategies import documents

METHOD = Method("SendStreamingMessage", "1.0")
GZIP = (("grpc-encoding", "gzip"),)
RESULTS = [json.loads(line).get("json", {}).get("result") for line in CASSETTE.read_text().splitlines()]
DATA = {"message": {"parts": [{"data": {"a": [1.5, None, {"b": True}]}}, {"raw": "AAE="}], "metadata": {"n": 1e308}}}
MESSAGES = [
    ParseDict(each, StreamResponse(), ignore_unknown_fields=True).SerializeToString()
    for each in (DATA, *RESULTS)
    if each
]
cuts = st.lists(st.integers(0, 600))


@st.composite
def damaged(draw, data):
    start = draw(st.sampled_from(range(len(data) + 1)))
    new = draw(st.binary(max_size=3))
    return data[:start] + new + data[start + len(new) :]


def framed(message, compress=False):
    body = gzip.compress(message, mtime=0) if compress else message
    return struct.pack(">BI", compress, len(body)) + body


def frames_of(stream, positions=(), ending=status.OK):
    deframer, edges = Deframer(METHOD, GZIP), [0, *sorted(positions), len(stream) + 600]
    found = [frame for start, end in pairwise(edges) for frame in deframer.feed(stream[start:end], 0)]
    return found + deframer.reframe(trailers.as_frame(ending, 0)) + deframer.close()


def by_protobuf(message):
    try:
        return MessageToDict(StreamResponse.FromString(message))
    except Exception:
        return None


whole = st.sampled_from(MESSAGES)
messages = st.lists(st.tuples(whole | whole.flatmap(damaged) | st.binary(), st.booleans()), max_size=4)


@given(messages, cuts)
def test_messages_read_as_protobuf_reads_them_however_they_are_cut(sent, positions):
    found = frames_of(b"".join(framed(*each) for each in sent), positions)
    read = [jsontext.parse(frame.data) if frame.form is FrameKind.MESSAGE else None for frame in found]
    known = [each and {key: value for key, value in each.items() if key != UNKNOWN_FIELDS} for each in read]
    assert known == [by_protobuf(message) for message, _ in sent]


@given(messages.map(lambda sent: b"".join(framed(*each) for each in sent)).flatmap(damaged), cuts)
def test_damaged_framing_reads_the_same_however_it_is_cut(stream, positions):
    assert frames_of(stream, positions) == frames_of(stream)


def test_a_bomb_of_messages_that_are_each_within_the_limit_is_not_inflated(monkeypatch):
    monkeypatch.setattr("a2atap.protocol.grpc.framing.MOST_INFLATED", 25_000)
    message = StreamResponse(message={"parts": [{"text": "x" * 10_000}]}).SerializeToString()
    found = frames_of(framed(message, compress=True) * 10 + framed(message))
    assert [frame.form for frame in found] == [FrameKind.MESSAGE] * 3 + [FrameKind.TRUNCATED] * 7 + [FrameKind.MESSAGE]


def packed_status():
    whole = Status(code=5, message="gone")
    for detail in (ErrorInfo(reason="TASK_NOT_FOUND", metadata={"a": "b"}), RetryInfo(retry_delay={"seconds": 3})):
        whole.details.add().Pack(detail)
    return whole.SerializeToString()


@given(st.sampled_from(["5", "17", "-1", "²", "", "9" * 5000]), st.text("a%fF0é"), damaged(packed_status()))
def test_any_failing_status_is_one_error(code, message, details):
    encoded = base64.b64encode(details).decode()
    ending = ("grpc-status", code), ("grpc-message", message), ("grpc-status-details-bin", encoded)
    error = jsontext.parse(frames_of(framed(b""), ending=ending)[-1].data)["error"]
    assert error["code"] == (5 if code == "5" else 2)
    assert status.error_in(status.trailers_of(error))["code"] == error["code"]


@given(documents, documents)
def test_any_error_in_a_cassette_can_be_sent_as_a_status(name, detail):
    details = [detail, {"@type": name}, {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "metadata": detail}]
    sent = status.trailers_of({"status": name, "message": detail, "details": details})
    assert status.error_in(sent)["status"] == "UNKNOWN"
