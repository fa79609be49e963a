import json
from itertools import pairwise
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a2atap.model.traffic import CallKind, EndReason
from a2atap.redaction.blanking import blank
from support.captured.capturing import (
    FORM,
    JSON,
    KEY,
    MODEL_STREAMS,
    SSE,
    as_body,
    capture,
    model_reply,
    new_redactor,
    post,
    reply_body,
    sse_events,
)
from support.recordings import on_disk, recording, rows

CHAT = "http://m/v1/chat/completions"
CUTS = st.sets(st.integers(1, 150), max_size=40)
PAUSES = st.sampled_from([0, 0.01, 5])


def pieces(whole, cuts):
    return [whole[start:end] for start, end in pairwise([0, *sorted(cut for cut in cuts if cut < len(whole)), None])]


def streamed(redactor, url, parts, pause=0):
    request = post(url=url, headers=[("x-api-key", KEY)])
    return capture(redactor, request, *MODEL_STREAMS[url](parts), kind=CallKind.MODEL, pause=pause)


@settings(max_examples=150)
@given(
    st.sampled_from(sorted(MODEL_STREAMS)),
    st.sampled_from(
        [
            ("Your key is {} and it works", KEY),
            ("Use postgres://ana:{}@db/x to connect", "Tr0ub4dor"),
            ("Set API_KEY={} and go on", "a8Xk29fLq0Zm3Ttxy"),
            ("It is <password>{}</password> now", "hunter2"),
            ("Post to https://hooks.slack.com/services/T01/B01/{} now", "a8Xk29fLq0Zm3Tt7a8Xk29fL"),
            ("Try {} instead", "github_pat_9fQ2xL7vB1nM4kT8wZ3cY6hJ0dR5sA2e"),
            ("Try {} instead", "sk-proj-9fQ2xL7vB1nM4kT8wZ3cY6hJ0dR5sA2e"),
            ("Her number is {}.", "078-05-1120"),
        ]
    ),
    CUTS,
    PAUSES,
)
def test_a_streamed_text_is_redacted_as_the_next_prompt_will_be_however_it_is_cut(url, case, cuts, pause):
    template, secret = case
    redactor = new_redactor(r"\d{3}-\d\d-\d{4}") if secret[0] == "0" else new_redactor()
    exchange = streamed(redactor, url, pieces(template.format(secret), cuts), pause)
    assert model_reply(exchange).text == template.format("[redacted]")
    assert redactor.exchange(exchange) == exchange


@given(CUTS, PAUSES)
def test_streamed_tool_arguments_are_redacted_and_still_parse(cuts, pause):
    arguments = json.dumps({"password": 'a"b c', "pin": 4711, "note": f"{KEY}!", "to": "Lisbon"})
    calls = [{"index": 0, "function": {"arguments": piece}} for piece in pieces(arguments, cuts)]
    events = sse_events({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]} for call in calls)
    exchange = capture(
        new_redactor("$.pin", secrets=[KEY]), post(url=CHAT), events, SSE, kind=CallKind.MODEL, pause=pause
    )
    stored = [json.loads(frame.data[6:])["choices"][0]["delta"]["tool_calls"][0] for frame in exchange.reply.frames]
    hidden = {"password": "[redacted]", "pin": "[redacted]", "note": "[redacted]!", "to": "Lisbon"}
    assert json.loads("".join(call["function"]["arguments"] for call in stored)) == hidden


@pytest.mark.parametrize("url", MODEL_STREAMS)
def test_a_stream_without_secrets_is_stored_unchanged(url):
    parts = ["Yes", ":", " s", "ee", " https", "://", "x.org", "/a?b", "=1", " {", '"a', '"', " or <b>", "sk"]
    exchange = streamed(new_redactor(), url, parts, pause=5)
    assert model_reply(exchange).text == "".join(parts)
    if "/model/" not in url:  # AWS messages are stored as JSON
        assert reply_body(exchange) == b"".join(map(as_body, MODEL_STREAMS[url](parts)[0]))


def test_logprobs_do_not_spell_out_a_secret():
    def event(piece):
        tokens = [{"token": piece, "bytes": list(piece.encode())}]
        return {"choices": [{"index": 0, "delta": {"content": piece}, "logprobs": {"content": tokens}}]}

    events = sse_events(map(event, ["Key ", KEY[:9], KEY[9:]]))
    exchange = capture(new_redactor(secrets=[KEY]), post(url=CHAT), events, SSE, kind=CallKind.MODEL)
    stored = [json.loads(frame.data[6:])["choices"][0]["logprobs"]["content"] for frame in exchange.reply.frames]
    assert stored == [[{"token": "Key ", "bytes": list(b"Key ")}], [], []]


@pytest.mark.parametrize(
    "token",
    [
        lambda piece: {"token": "", "bytes": list(piece.encode())},
        lambda piece: {"token": piece, "bytes": None},
        lambda piece: {"token": "a", "top_logprobs": [{"token": "b", "bytes": list(KEY.encode())}]},
    ],
)
@pytest.mark.parametrize("is_stream", [False, True])
def test_logprobs_that_have_a_secret_which_the_text_beside_them_lacks(token, is_stream):
    def reply(*tokens):
        return {"choices": [{"index": 0, "logprobs": {"content": list(tokens)}}]}

    tokens = [token(KEY[:6]), token(KEY[6:])]
    sent = (sse_events(map(reply, tokens)), SSE) if is_stream else ([reply(*tokens)], JSON)
    exchange = capture(new_redactor(secrets=[KEY]), post(url=CHAT), *sent, kind=CallKind.MODEL, pause=5)
    stored = [json.loads(frame.data.removeprefix(b"data:")) for frame in exchange.reply.frames]
    assert stored == [reply()] * (1 + is_stream)
    assert json.loads(new_redactor(secrets=[KEY]).request(post(reply(*tokens)), CallKind.MODEL).body) == reply()


@pytest.mark.parametrize("event", ['data: {{"delta":"{}"}}\n\n', "data: {}\n\n"])
def test_a_known_secret_split_over_a_stream_of_unknown_shape(event):
    exchange = capture(new_redactor(secrets=[KEY]), post(), map(event.format, [KEY[:6], KEY[6:] + "!"]), SSE, pause=5)
    assert reply_body(exchange).decode() == event.format("[redacted]") + event.format("!")


def test_the_answers_on_one_mcp_stream_are_not_joined():
    def answers(secret):
        return sse_events({"result": {"content": [{"text": text}]}} for text in (f"API_KEY={secret}", "42"))

    exchange = capture(new_redactor(), post(), answers("a8Xk29fLq0Zm3Tt7"), SSE, kind=CallKind.MCP)
    assert reply_body(exchange) == b"".join(answers("[redacted]"))


def _tool_call(secret):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t", "arguments": {"note": secret}}}


def _nested(secret):
    text = json.dumps({"note": secret}).replace("/", "\\/")
    return {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}}


# Each place makes a call's kind, request, reply chunks and reply headers from a secret and where to cut it.
REVEALING = [
    lambda secret, _: (CallKind.MODEL, post(b"{}", [("Authorization", f"Bearer {secret}")], CHAT), [], JSON),
    lambda secret, _: (CallKind.HTTP, post(url=f"http://h/?key={quote(secret, safe='')}"), [], JSON),
    lambda secret, _: (CallKind.HTTP, post(f"grant_type=g&code={quote(secret, safe='')}", FORM), [], JSON),
    lambda secret, _: (CallKind.HTTP, post(), [{"access_token": secret}], JSON),
    lambda secret, _: (CallKind.HTTP, post(), [f"<a><SessionToken>{secret}</SessionToken></a>"], ()),
    lambda secret, _: (CallKind.MCP, post({"params": {"arguments": {"api_key": secret}}}), [], JSON),
]
REPEATING = [
    lambda secret, _: (CallKind.MODEL, post({"messages": [{"role": "user", "content": secret}]}, url=CHAT), [], JSON),
    lambda secret, cuts: (CallKind.MCP, post(_tool_call(secret)), pieces(sse_events([_nested(secret)])[0], cuts), SSE),
    lambda secret, cuts: (CallKind.HTTP, post(), pieces(f"it is {secret}.", cuts), [("x-echo", secret)]),
    lambda secret, _: (CallKind.HTTP, post(f"a=1&q={quote(secret)}", FORM, f"http://h/{quote(secret)}"), [], JSON),
    *(
        lambda secret, cuts, url=url: (
            CallKind.MODEL,
            post(url=url),
            *MODEL_STREAMS[url](pieces(f"a {secret} b", cuts)),
        )
        for url in MODEL_STREAMS
    ),
]


@settings(max_examples=10)
@given(st.randoms(use_true_random=True), st.sampled_from(REVEALING), CUTS)
def test_a_planted_secret_never_reaches_the_disk(random, revealing, cuts):
    secret = "/".join("Zq7" + random.randbytes(6).hex() for _ in range(2))
    places = [revealing, *REPEATING]
    random.shuffle(places)  # so that it is often learnt late
    with recording(capture=(CallKind.MODEL, CallKind.MCP, CallKind.HTTP)) as session:
        for place in places:
            kind, request, chunks, headers = place(secret, cuts)
            call = session.recorder.begin("api", 1.0, request, kind=kind)
            call.head(200, tuple(headers))
            for chunk in chunks:
                call.data(as_body(chunk))
            call.end(EndReason.OK)
    replies = [blank(reply) for reply in rows("model_calls", "reply") if reply]
    assert replies == ["a [redacted] b"] * len(MODEL_STREAMS)
    stored = on_disk()
    assert not [half for half in secret.split("/") if half.encode() in stored]
