import base64
import gzip
import json
import struct
import uuid
from dataclasses import replace
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap.http.splitters import ArraySplitter, LineSplitter
from a2atap.model.traffic import Frame, FrameKind, Request
from a2atap.protocol.models.aws_event_stream import AwsMessageSplitter
from a2atap.protocol.models.framing import framer_for_model, to_wire
from a2atap.protocol.models.registry import documents_in
from support.captured.models import AWS, JSON, NDJSON, Answer, aws_message, render

ARRAY, LINES = "/v1beta/models/m:streamGenerateContent", "/api/chat"
CONVERSE, INVOKE = "/model/m/converse-stream", "/model/m/invoke-with-response-stream"
CONTENT_TYPES = {ARRAY: JSON, LINES: NDJSON, CONVERSE: AWS, INVOKE: AWS}

each_format = pytest.mark.parametrize("path", CONTENT_TYPES)
awkward_text = st.text('ab"\\{}[],\n\u2028é', min_size=1, max_size=30)


def call(path, content_type=None):
    request = Request("POST", f"http://ollama{path}", (), b"{}")
    return request, (("Content-Type", content_type or CONTENT_TYPES[path]),)


def frames_of(request, headers, body, size=5, complete=True):
    framer = framer_for_model(request, headers)
    frames = [frame for start in range(0, len(body), size) for frame in framer.feed(body[start : start + size], 0)]
    return frames + framer.close(complete=complete)


def wire(request, headers, frames):
    return b"".join(to_wire(request, headers, frame) for frame in frames)


def read_by_botocore(data):
    from botocore.eventstream import EventStreamBuffer

    (buffer := EventStreamBuffer()).add_data(data)
    return [(message.headers, message.payload) for message in buffer]


@given(st.sampled_from(list(CONTENT_TYPES)), awkward_text, st.integers(1, 400))
def test_frames_join_up_to_what_was_sent_however_it_arrives(path, text, size):
    _, chunks = render(Answer(text, [("c1", "book", {"note": text})]), path, {})
    frames = frames_of(*call(path), b"".join(chunks), size)
    assert wire(*call(path), frames) == b"".join(chunks)
    assert {frame.form for frame in frames} == {FrameKind.MESSAGE}
    assert sum(len(documents_in(frame)) for frame in frames) == len(chunks) - (path == ARRAY)


@given(st.sampled_from([ARRAY, LINES, CONVERSE]), st.binary() | awkward_text.map(str.encode), st.integers(1, 9))
def test_no_byte_of_a_malformed_body_is_lost(path, body, size):
    for start in (b"", b"["):
        assert b"".join(frame.data for frame in frames_of(*call(path), start + body, size)) == start + body


@each_format
def test_an_event_is_a_frame_as_soon_as_it_has_come(path):
    framer = framer_for_model(*call(path))
    first, second, *_ = render(Answer("Lisbon and Porto"), path, {})[1]
    for chunk in (first, second):
        assert sum(len(documents_in(frame)) for frame in framer.feed(chunk, 0)) == 1


@each_format
def test_a_compressed_stream_is_framed(path):
    request, headers = call(path)
    body = b"".join(render(Answer("Lisbon"), path, {})[1])
    compressed = frames_of(request, (*headers, ("Content-Encoding", "gzip")), gzip.compress(body))
    assert compressed == frames_of(request, headers, body)


@pytest.mark.parametrize("path", [ARRAY, LINES, CONVERSE])
def test_a_stream_that_is_cut_ends_in_an_unfinished_frame(path):
    first, second, *_ = render(Answer("Lisbon and Porto"), path, {})[1]
    frames = frames_of(*call(path), first + second[:-9], complete=False)
    assert frames[-1].form is FrameKind.UNFINISHED
    assert wire(*call(path), frames) == first + second[:-9]


@pytest.mark.parametrize("path", [ARRAY, LINES])
def test_an_error_in_place_of_a_stream_is_one_body(path):
    assert frames_of(*call(path, JSON), b'{"error": ["no"]}') == [Frame(0, b'{"error": ["no"]}')]


def test_ollama_s_stream_is_cut_into_lines_whatever_its_content_type():
    assert [frame.data for frame in frames_of(*call(LINES, JSON), b'{"a":1}\n{"a":2}')] == [b'{"a":1}\n', b'{"a":2}']


@pytest.mark.parametrize("splitter", [ArraySplitter, LineSplitter, AwsMessageSplitter])
def test_an_event_past_the_limit_ends_the_recording_of_a_stream(splitter):
    start = aws_message("big", {"text": "x" * 999})[:200] if splitter is AwsMessageSplitter else b'[{"' + b"x" * 200
    splitting = splitter(limit=100)
    *_, (kept, form) = splitting.feed(start)
    assert (len(kept), form) == (100, FrameKind.TRUNCATED)
    assert [*splitting.feed(b'"}]\n'), *splitting.close(complete=True)] == []


@pytest.mark.parametrize("path", [CONVERSE, INVOKE])
@pytest.mark.parametrize("sort_keys", [False, True])
def test_an_edited_aws_message_gets_the_right_lengths_and_checksums(path, sort_keys):
    frames = frames_of(*call(path), b"".join(render(Answer("Porto"), path, {})[1]))
    [frame] = (frame for frame in frames if b"Porto" in frame.data)
    edited = json.dumps(json.loads(frame.data.replace(b"Porto", b"Lisboa")), indent=1, sort_keys=sort_keys)
    [(_, payload)] = read_by_botocore(to_wire(*call(path), replace(frame, data=edited.encode())))
    event = json.loads(payload)
    assert (json.loads(base64.b64decode(event["bytes"])) if path == INVOKE else event)["delta"]["text"] == "Lisboa"


def test_an_aws_message_keeps_headers_of_every_type_and_a_payload_that_is_not_json():
    sizes = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8}
    head = b"".join(b"\x02h%d%c%s" % (kind, kind, b"\x01" * size) for kind, size in sizes.items())
    head += b"\x01b\x06\x00\x02\xff\x00" + b"\x01u\x09" + uuid.UUID(int=5).bytes + b"\x01s\x07\x00\x02ok"
    message = struct.pack(">II", len(head) + 19, len(head))
    message += struct.pack(">I", crc32(message)) + head + b"\xff\x00!"
    message += struct.pack(">I", crc32(message))
    [(headers, _)] = read_by_botocore(message)
    [frame] = frames_of(*call(CONVERSE), message)
    assert list(json.loads(frame.data)["headers"]) == list(headers)
    assert to_wire(*call(CONVERSE), frame) == message


def test_a_wrong_checksum_is_replayed_as_wrong():
    good = aws_message("messageStart", {"role": "assistant"})
    body = good + good.replace(b"assistant", b"assistent") + good
    assert wire(*call(CONVERSE), frames_of(*call(CONVERSE), body)) == body


def test_base64_that_can_t_be_decoded_for_redaction_is_not_kept():
    encoded = base64.b64encode(b'{"text": "the key is hunter2hunter2"}')
    frames = frames_of(*call(INVOKE), aws_message("chunk", {"bytes": encoded.decode()})[:-20], complete=False)
    assert [encoded[:8] in frame.data for frame in frames] == [False]
