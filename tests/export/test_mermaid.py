import re
import time

import pytest

from a2atap.model.traffic import EndReason, Request
from a2atap.util.text import one_line
from support.captured.whole_agent import record_whole_agent
from support.recordings import record, recording
from support.traffic import lifecycle, message, result, send, stream, task


def lines(path):
    return [line.strip() for line in path.read_text().splitlines()]


def test_the_conversation_reads_in_order(trip, export):
    assert lines(export("mermaid")) == [
        "sequenceDiagram",
        "participant p0 as client",
        "participant p1 as planner",
        "participant p2 as flights",
        "participant p3 as hotels",
        "p0->>p1: Plan a trip",
        "p1-->>p0: working",
        "p1->>p2: Find a flight",
        "p2--xp1: InternalError: no seats",
        "p1->>p3: Find a room",
        "p3-->>p1: input-required: How long?",
        "p1->>p3: 3 nights",
        "p3-->>p1: working",
        "p3-->>p1: completed: Casa do Rio",
        "p1-->>p0: completed: Only a room",
    ]


def test_each_question_keeps_its_own_words(export):
    again = message("blue", taskId="t1")
    record(
        send(task("INPUT_REQUIRED", says="Colour?")),
        stream([{"task": task("WORKING")}, {"task": task("INPUT_REQUIRED", says="Size?")}], again),
    )
    asked = [line for line in lines(export("mermaid")) if "input-required" in line]
    assert asked == ["p1-->>p0: input-required: Colour?", "p1-->>p0: input-required: Size?"]


@pytest.mark.parametrize(
    ("step", "ended", "last"),
    [
        (stream(lifecycle("done")), EndReason.CLIENT_CLOSED, "p1-->>p0: completed: done"),
        (stream(lifecycle()[:2]), EndReason.CLIENT_CLOSED, "p0->>p1: stopped listening"),
        (stream([]), EndReason.CLIENT_CLOSED, "p1--xp0: client-closed"),
        (stream(lifecycle()[:2]), EndReason.PEER_CLOSED, "p1--xp0: peer-closed"),
        (send(b"{nonsense"), EndReason.OK, "p1--xp0: unreadable reply"),
        (send(b"", status=503), EndReason.OK, "p1--xp0: HTTP 503"),
        (send(task("REJECTED", says="not me")), EndReason.OK, "p1--xp0: rejected: not me"),
        (send(result({"message": message("hello", "AGENT")})), EndReason.OK, "p1-->>p0: hello"),
    ],
)
def test_only_what_went_wrong_is_crossed(export, step, ended, last):
    with recording() as session:
        call_writer = session.ask(step)
        call_writer.data(step.reply_bytes)
        call_writer.end(ended)
    assert lines(export("mermaid"))[-1] == last


@pytest.mark.parametrize(
    "text",
    [
        "a;b\nend\nparticipant x",
        "%%{init: {}}%% #35; &lt;",
        "<img src=x onerror=alert(1)> `b` $$x$$",
        "wrap: x",
        "style a:#f00;",
        'x@{"type":"actor"}',
        "\ufb02°lt¶ß",
        "\x1b[2J \u202e \x85\u2028",
    ],
)
def test_names_and_messages_stay_text(export, text):
    step = send(b"", text)
    with recording() as session:
        session.recorder.begin(text, time.time(), Request("POST", "http://peer/", (), step.request_bytes))
    _, _, participant, arrow, _ = lines(export("mermaid"))
    name, label = participant.removeprefix("participant p1 as "), arrow.removeprefix("p0->>p1: ")
    for shown in (name, label):
        assert not re.search(r"[;#%<>&`${}@°¶\\]|wrap:|:\S", re.sub(r"#\d+;", "_", shown))
        assert re.sub(r"#(\d+);", lambda match: chr(int(match[1])), shown) == one_line(text)


def test_a_peer_called_client_has_its_own_lane(export):
    with recording("client") as session:
        session.play(send(task("WORKING")), peer="client")
    assert lines(export("mermaid"))[1:4] == ["participant p0 as client'", "participant p1 as client", "p0->>p1: hi"]


def test_a_blank_message_still_has_a_label(export):
    record(send(task("WORKING"), "\ufeff\u3000"))
    assert "p0->>p1: -" in lines(export("mermaid"))


def test_models_and_servers_have_lanes_but_the_setup_of_mcp_has_no_arrow(export):
    record_whole_agent()
    diagram = export("mermaid").read_text()
    for line in (
        "p1 as tiny-1",
        "p1-->>p0: asks for delegate",
        "p2->>p1: What does",
        "p3-->>p2: 1.10",
        "p1--xp0: HTTP 429",
    ):
        assert line in diagram
    assert "GET /file" in diagram and "initialize" not in diagram
