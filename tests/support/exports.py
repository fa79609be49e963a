"""Reads the data in an HTML export, which is compressed, and makes the traffic that tests of exports share."""

import base64
import gzip
import json
import re

from support.recordings import recording
from support.traffic import card, error, fetch_card, message, poll, send, stream, task, update

HOSTILE = (
    '</script><script>window.owned=1</script><img src="probe.png" onerror="window.owned=1"><!-- @SCRIPT@ '
    "\x1b]0;owned\x07 \x9b31m \u202egnp.exe\u2066 \ud800 end"
)


def inflated(html):
    return [gzip.decompress(base64.b64decode(text)).decode() for text in re.findall(r'data-first="\d+">(.*?)<', html)]


class Embedded:
    """What the page has about one run."""

    def __init__(self, html, run=1):
        self._values = [value for block in inflated(html) for value in json.loads(block)]
        self._run = self._values[-1]["runs"][str(run)]
        self.graph = self._values[self._run["graph"]]
        self.subjects = dict(self._values[self._run["subjects"]])

    def rows(self, name):
        return [row for number in self._run["lists"][name]["slices"] for row in self._values[number]["rows"]]

    def tabs(self, subject):
        numbers = zip(("summary", "content", "findings", "events", "traffic"), self.subjects[subject], strict=True)
        return {tab: self._values[number] for tab, number in numbers if number is not None}


def record_trip():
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
