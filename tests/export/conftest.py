from pathlib import Path

import pytest
from typer.testing import CliRunner

from a2atap.cli.app import app
from support.recordings import recording
from support.traffic import card, error, fetch_card, message, poll, send, stream, task, update


@pytest.fixture
def export():
    """export(format, *flags) runs the command in this process, and is the file that it wrote."""

    def run(kind, *flags):
        output = Path(f"out.{kind}").resolve()
        CliRunner().invoke(app, ["export", "--format", kind, "-o", str(output), *flags], catch_exceptions=False)
        return output

    return run


@pytest.fixture
def hostile():
    return (
        '</script><script>window.owned=1</script><img src="probe.png" onerror="window.owned=1"><!-- @SCRIPT@ '
        "\x1b]0;owned\x07 \x9b31m \u202egnp.exe\u2066 \ud800 end"
    )


@pytest.fixture
def trip():
    """A planner asks for a flight, which fails, and for a room, which takes two turns and a poll."""

    def within(parent, text):
        ids = {"traceId": "trip", "spanId": text, "parentSpanId": parent}
        return message(text, metadata={"a2a.trace": ids})

    plan = stream([{"task": task("WORKING")}, update("COMPLETED", says="Only a room")], within(None, "Plan a trip"))
    with recording("planner", "flights", "hotels") as session:
        session.play(fetch_card(card("http://planner/", name="Trip Planner")), peer="planner")
        planning = session.ask(plan, "planner")
        planning.data(plan.chunks.pop(0))
        session.play(send(error(-32603, "no seats"), within("Plan a trip", "Find a flight")), peer="flights")
        session.play(
            send(task("INPUT_REQUIRED", says="How long?"), within("Plan a trip", "Find a room")),
            send(task("WORKING"), message("3 nights", taskId="t1")),
            poll(task("WORKING")),
            poll(task("COMPLETED", "Casa do Rio")),
            peer="hotels",
        )
        session.finish(planning, plan)
