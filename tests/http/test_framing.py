import gzip
import re
import zlib
from itertools import pairwise

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap.http import sse
from a2atap.http.content_encoding import zstd
from a2atap.http.framing import Framer, payload_of
from a2atap.model.traffic import FrameKind

STREAM = (("Content-Type", "text/event-stream"),)
PIECES = [
    b"data",
    b"data:",
    b"data: ",
    b":",
    b"event: x",
    b"id",
    b" ",
    b"a",
    "é".encode(),
    b"\r",
    b"\n",
    b"\r\n",
    sse.BOM,
]
streams = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join)
cuts = st.lists(st.integers(0, 200))


def bare_deflate(data):
    return zlib.compress(data, wbits=-15)


ENCODERS = [
    ("identity", bytes),
    ("gzip", gzip.compress),
    ("GZIP", lambda data: gzip.compress(data[:3]) + gzip.compress(data[3:])),
    ("deflate", zlib.compress),
    ("deflate", bare_deflate),
    ("br", brotli.compress),
    ("zstd", lambda data: zstd.compress(data[:3]) + zstd.compress(data[3:])),
    ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
]


def frames_of(chunks, headers=STREAM, **options):
    framer = Framer(headers, **options)
    return [frame for at, chunk in enumerate(chunks) for frame in framer.feed(chunk, at)] + framer.close()


def events_of(chunks, headers=STREAM):
    return [data for frame in frames_of(chunks, headers) if (data := payload_of(frame)) is not None]


def cut_at(data, positions):
    edges = [0, *sorted(position for position in positions if position <= len(data)), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


def by_the_standard(stream):
    """The WHATWG algorithm, a line at a time."""
    events, data = [], b""
    for line in re.split(rb"\r\n|\r|\n", stream.removeprefix(sse.BOM))[:-1]:
        field, _, value = line.partition(b":")
        if not line:
            events += [data[:-1]] if data else []
            data = b""
        elif field == b"data":
            data += value.removeprefix(b" ") + b"\n"
    return events


@given(streams, cuts)
def test_events_follow_the_standard_however_the_stream_is_chunked(stream, positions):
    not_empty = [data for data in by_the_standard(stream) if data]  # the SDKs skip the others
    assert events_of(cut_at(stream, positions)) == not_empty
    assert events_of([bytes([byte]) for byte in stream]) == not_empty


@given(streams, cuts, st.sampled_from(ENCODERS))
def test_the_frames_are_the_stream_in_any_encoding(stream, positions, encoder):
    name, compress = encoder
    found = frames_of(cut_at(compress(stream), positions), (*STREAM, ("Content-Encoding", name)))
    assert b"".join(frame.data for frame in found) == stream


@given(
    st.lists(st.sampled_from([*PIECES, b"{", b'"', b"}", b" " * 15, b"retry:"]) | st.binary(max_size=3)).map(b"".join),
    cuts,
    st.sampled_from([*ENCODERS, ("utf-8", bytes)]),
    st.sampled_from([STREAM, ()]),
)
def test_any_body_under_any_label_reads_the_same_however_it_is_cut(body, positions, encoder, label):
    def read(chunks):
        found = frames_of(chunks, (*label, ("Content-Encoding", encoder[0])), stream_expected=True)
        return [(frame.form, data) for frame in found if (data := payload_of(frame)) is not None]

    sent = encoder[1](body)
    assert read(cut_at(sent, positions)) == read([bytes([byte]) for byte in sent]) == read([sent])


@given(streams, cuts, st.sampled_from(ENCODERS), st.integers(0, 60), st.binary(max_size=4), st.integers(4, 60))
def test_damaged_bytes_give_frames_within_the_limit(stream, positions, encoder, place, damage, limit):
    sent = encoder[1](stream)
    chunks = cut_at(sent[:place] + damage + sent[place + 1 :], positions)
    found = frames_of(chunks, (*STREAM, ("Content-Encoding", encoder[0])), limit=limit)
    assert all(len(frame.data) <= limit for frame in found)


def test_an_event_is_not_held_back_for_the_lf_of_its_last_crlf():
    found = frames_of([b"data: a\r\n\r", b"\ndata: b\r\n", b"\r", b"\n"])
    assert [(frame.at, payload_of(frame)) for frame in found] == [(0, b"a"), (2, b"b"), (3, None)]


def test_a_compressed_event_is_read_as_soon_as_it_is_flushed():
    stream = zlib.compressobj(wbits=31)
    chunks = [stream.compress(b"data: %d\n\n" % n) + stream.flush(zlib.Z_SYNC_FLUSH) for n in range(3)]
    assert [frame.at for frame in frames_of(chunks, (*STREAM, ("content-encoding", "gzip")))] == [0, 1, 2]


def test_an_unfinished_event_is_kept_but_not_dispatched():
    last = frames_of([b"data: a\n\ndata: b\n"])[-1]
    assert (last.data, last.form, payload_of(last)) == (b"data: b\n", FrameKind.UNFINISHED, None)


def test_the_first_bytes_outrank_the_content_type():
    mislabelled = frames_of([b"da", b"ta: 1\n\n"], (("Content-Type", "application/json"),), stream_expected=True)
    assert [frame.form for frame in mislabelled] == [FrameKind.SSE]
    assert [frame.form for frame in frames_of([b'{"error":\n\n1}'])] == [FrameKind.BODY]


def test_an_oversized_event_is_truncated_and_the_next_is_whole():
    found = frames_of([b"data: 1\n\ndata: ", b"x" * 50, b"x" * 50 + b"\n", b"\ndata: 2\n\n"], limit=20)
    assert [(len(frame.data), frame.form) for frame in found] == [
        (9, FrameKind.SSE),
        (20, FrameKind.TRUNCATED),
        (9, FrameKind.SSE),
    ]


@pytest.mark.parametrize("name, compress", ENCODERS)
def test_a_bomb_is_not_inflated_past_the_limit(name, compress):
    [frame] = frames_of([compress(bytes(5_000_000))], (("Content-Encoding", name),), limit=1000)
    assert (frame.data, frame.form) == (bytes(1000), FrameKind.TRUNCATED)


@pytest.mark.parametrize("event", [b":\n\n", b"data: " + b"x" * 10_000 + b"\n\n"], ids=["tiny", "large"])
def test_a_bomb_of_events_that_are_each_within_the_limit_is_given_up(event, monkeypatch):
    monkeypatch.setattr("a2atap.http.framing.MOST_INFLATED", 100_000)
    monkeypatch.setattr("a2atap.http.content_encoding._PIECE_BYTES", 10_000)
    bomb = gzip.compress(event * (3_000_000 // len(event)))
    *kept, last = frames_of([bomb], (*STREAM, ("Content-Encoding", "gzip")))
    assert {frame.data for frame in kept} == {event} and len(kept) * len(event) < 120_000
    assert last.form is FrameKind.TRUNCATED


@pytest.mark.parametrize("encoding, compress", [("utf-8", bytes), ("utf-8, gzip", gzip.compress)])
def test_nothing_is_kept_under_an_unknown_encoding_even_if_it_looks_like_text(encoding, compress):
    headers = (*STREAM, ("Content-Encoding", encoding))
    [frame] = frames_of(cut_at(compress(b"data: 1\n\n"), [2]), headers)
    assert (frame.data, frame.form) == (b"", FrameKind.TRUNCATED)
    assert frames_of([b""], headers) == []


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd", "compress"])
def test_bytes_that_cannot_be_read_are_not_kept(encoding):
    [frame] = frames_of([b"\xff\xfe a secret, for all we know"], (("Content-Encoding", encoding),))
    assert (frame.data, frame.form) == (b"", FrameKind.TRUNCATED)


def test_no_byte_is_scanned_more_than_twice(monkeypatch):
    pattern, scanned = sse._BLANK_LINE, []

    class Counting:
        def search(self, buffer, start):
            match = pattern.search(buffer, start)
            scanned.append((match.end() if match else len(buffer)) - start)
            return match

    monkeypatch.setattr(sse, "_BLANK_LINE", Counting())
    stream = b"data: " + b"x" * 5000 + b"\n\n" + b"data: y\n\n" * 500
    assert len(events_of([bytes([byte]) for byte in stream[:5000]] + [stream[5000:]])) == 501
    assert sum(scanned) <= 2 * len(stream)
