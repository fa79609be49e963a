"""Wire patterns from public bug reports, rebuilt with our own values.

Each case returns the reported traffic and its innocent twin, and its docstring names the report. Its decorator says
what a finding must hold to name the cause.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import pytest
from lint.cases.steps import DONE, HOOK, IDS, OLD_MESSAGE, OLD_TASK, call, hooked, old_card, pushed, served

from a2atap.model.findings import Severity
from support.linting import alarms, findings
from support.traffic import (
    CARD_PATH,
    JSON,
    SSE,
    Step,
    chunk,
    encode,
    error,
    frames,
    lifecycle,
    message,
    result,
    rpc,
    send,
    stream,
    task,
    update,
)


@dataclass(frozen=True)
class Report:
    build: Callable
    calls: set
    sides: set
    least: Severity
    words: str

    def is_named_by(self, finding):
        """The cure doesn't count, because it is the same whatever the traffic was."""
        return (
            finding.call in self.calls
            and finding.side in self.sides
            and finding.severity.reaches(self.least)
            and re.search(self.words, finding.message, re.IGNORECASE)
        )


REPORTS = []


def report(*, calls, sides, least, words):
    """Adds a case. A finding may be on any one of the calls, and against any one of the sides."""
    return lambda build: REPORTS.append(Report(build, calls, sides, Severity(least), words))


def old_message(text, **more):
    return OLD_MESSAGE | {"messageId": text, "parts": [{"kind": "text", "text": text}], **more}


def old_artifact():
    return {"artifactId": "a1", "parts": [{"kind": "text", "text": "500 sheets"}]}


def old_task(state, says=None, **more):
    status = {"state": state, **({"message": old_message(says, role="agent", **IDS)} if says else {})}
    return OLD_TASK | {"status": status, **({"artifacts": [old_artifact()]} if state == "completed" else {}), **more}


def old_update(state):
    return {"kind": "status-update", **IDS, "status": {"state": state}, "final": state == "completed"}


def old_chunk():
    return {"kind": "artifact-update", **IDS, "artifact": old_artifact()}


def old_send(reply, text="How many sheets?", **ids):
    return call("message/send", {"message": old_message(text, **ids)}, reply, headers={})


def old_stream(*events):
    return Step(rpc("message/stream", {"message": old_message("How many sheets?")}), frames(events), SSE, headers={})


@report(calls={1}, sides={"peer"}, least="warning", words=r"ndjson")
def stream_as_json_lines():
    """BerriAI/litellm/issues/35027. A gateway streams one JSON object to a line, which an SSE client can't read."""
    events = lifecycle("500 sheets")
    lines = [result(event) + b"\n" for event in events]
    return [stream(lines, reply_headers={"Content-Type": "application/x-ndjson"})], [stream(events)]


@report(calls={2}, sides={"client"}, least="note", words=r"terminal|completed|finished|ended")
def second_delegation_to_a_finished_task():
    """crewAIInc/crewAI/issues/4166; the error's code is from mozilla-ai/any-agent/issues/566.

    The client keeps the id of a completed task for its next request, which the peer refuses.
    """
    first = old_send(old_task("completed"))
    refused = old_send(error(-32602, "Task t1 is in terminal state: completed"), "And in a box?", **IDS)
    return [first, refused], [first, old_send(old_task("completed", id="t2"), "And in a box?", contextId="c1")]


@report(calls={2}, sides={"client"}, least="note", words=r"taskId|task id|new task")
def answer_without_the_task_id():
    """google/adk-python/issues/3765. The answer to a question has only the context's id, so it starts another task."""
    asked = old_send(old_task("input-required", says="Which size?"))
    astray = old_send(old_task("completed", id="t2"), "A4", contextId="c1")
    return [asked, astray], [asked, old_send(old_task("completed"), "A4", **IDS)]


@report(calls={1}, sides={"peer"}, least="note", words=r"append.*piece-\d|piece-\d.*append")
def every_chunk_appends_to_a_new_id():
    """a2aproject/a2a-python/issues/1038. Each chunk appends under a fresh artifact id, so all of them are dropped."""
    pieces = [chunk(text, f"piece-{index}", append=True) for index, text in enumerate(["500 ", "sheets"])]
    return [stream([{"task": task("WORKING")}, *pieces, update("COMPLETED")])], [stream(lifecycle("500 ", "sheets"))]


@report(calls={1}, sides={"peer"}, least="warning", words=r"after.*(final|complet|terminal|end)")
def artifact_after_the_final_event():
    """agentscope-ai/agentscope-java/issues/1490. The final status overtakes the answer, and the client stops there."""
    start, end = old_task("working"), old_update("completed")
    return [old_stream(start, end, old_chunk())], [old_stream(start, old_chunk(), end)]


@report(calls={1}, sides={"peer"}, least="warning", words=r"\burl\b")
def card_with_an_empty_url():
    """microsoft/agent-framework/issues/1765. The host leaves the card's address empty, so no client can be made."""
    return [old_card(url="")], [old_card()]


@report(calls={2}, sides={"peer"}, least="warning", words=r"message/send|SendMessage")
def card_claims_a_version_that_is_not_served():
    """initializ/forge/issues/408. The card says 0.3, and the server knows only the methods from before 0.3."""
    return [old_card(), old_send(error(-32601, "Method not found"))], [old_card(), old_send(old_task("completed"))]


@report(calls={1}, sides={"client"}, least="warning", words=r"jsonrpc")
def request_without_jsonrpc_and_id():
    """mastra-ai/mastra/pull/13593. The client sends only `method` and `params`, and fails the server's validation."""
    whole = old_send(old_task("completed"))
    bare = {key: whole.request[key] for key in ("method", "params")}
    return [Step(bare, [encode({"error": "Invalid request body"})], status=400, headers={})], [whole]


@report(calls={2}, sides={"client"}, least="note", words=r"(card|declare|capabilit).*stream|stream.*card")
def stream_from_an_agent_that_has_none():
    """rossoctl/rossoctl/issues/362. The client streams although the card doesn't offer it, and gets plain JSON."""
    refused = replace(old_stream(), chunks=[error(-32004, "Not supported")], reply_headers=JSON)
    plain = old_card(capabilities={})
    return [plain, refused], [plain, old_send(old_task("completed"))]


@report(calls={1}, sides={"client"}, least="note", words=r"/a2a/\.well-known")
def card_sought_under_the_endpoint():
    """agentic-community/mcp-gateway-registry/issues/1724. The card is at the origin, and is sought one level down."""
    missing = Step(None, [encode({"detail": "Not Found"})], status=404, path="/a2a" + CARD_PATH, headers={})
    return [missing], [old_card(url="ORIGIN/a2a")]


@report(calls={1}, sides={"client"}, least="note", words=r"submitted")
def submitted_task_taken_for_the_answer():
    """BerriAI/litellm/issues/28577. The peer replies at once with a submitted task, and the client never polls."""
    accepted = old_send(old_task("submitted"))
    return [accepted], [accepted, call("tasks/get", {"id": "t1"}, old_task("completed"), headers={})]


@report(calls={1}, sides={"peer"}, least="note", words=r"(first|begin|start|open|after).*(task|status)")
def task_at_the_end_of_its_stream():
    """a2aproject/a2a-python/issues/501. Status updates come first and the Task last, on which the client raises."""
    working = old_update("working")
    late = old_stream(working, working, old_task("completed"))
    return [late], [old_stream(old_task("submitted"), working, old_chunk(), old_update("completed"))]


@report(calls={1}, sides={"peer"}, least="warning", words=r"[\"'`.](?-i:Task)\b|wrap")
def result_wrapped_in_a_member():
    """google/adk-python/issues/2851. A server puts its task under the key `Task`, where the client finds no fields."""
    return [old_send({"Task": old_task("completed")})], [old_send(old_task("completed"))]


@report(calls={1}, sides={"peer"}, least="warning", words=r"envelope|jsonrpc|JSON-RPC")
def events_without_an_envelope():
    """NousResearch/hermes-agent/pull/41711. A JSON-RPC stream has bare events, as REST does, and ends with `{}`."""
    events = lifecycle("500 sheets")
    return [stream([b"data: " + encode(event) + b"\n\n" for event in [*events, {}]])], [stream(events)]


@report(calls={1}, sides={"client"}, least="warning", words=r"\bcontent\b|\bparts\b")
def content_in_place_of_parts():
    """assistant-ui/assistant-ui/issues/4157. The client calls a message's parts `content`. The refusal is our own."""
    said = message("How many sheets?")
    said["content"] = said.pop("parts")
    return [send(error(-32602, "Invalid params"), said)], [send(DONE)]


@report(calls={1}, sides={"peer"}, least="warning", words=r"default_?(input|output)_?modes")
def card_in_snake_case():
    """pydantic/pydantic-ai/issues/1747. The card has Python's field names and no capabilities, and fails validation."""
    modes = {"default_input_modes": ["text/plain"], "default_output_modes": ["text/plain"]}
    return [old_card(defaultInputModes=None, defaultOutputModes=None, capabilities=None, **modes)], [old_card()]


@report(calls={2}, sides={"peer"}, least="note", words=r"(end|clos).*(final|terminal|working)")
def resubscription_ends_without_the_result():
    """topcheer/ggcode/issues/1088. The task ends as the client resubscribes, and the stream closes with no result."""
    started = old_send(old_task("working"))

    def resubscribe(*events):
        return Step(rpc("tasks/resubscribe", {"id": "t1"}), frames([old_update("working"), *events]), SSE, headers={})

    return [started, resubscribe()], [started, resubscribe(old_chunk(), old_update("completed"))]


@report(calls={1}, sides={"client"}, least="warning", words=r"A2A-Version")
def gateway_sends_no_version():
    """api7/aisix/pull/914. A gateway sends no version header, so a 1.0 agent takes the call for 0.3 and refuses it."""
    return [send(error(-32009, "Version 0.3 is not supported"), headers={})], [send(DONE)]


@report(calls={1}, sides={"peer"}, least="note", words=r"task_?id")
def first_message_refused_for_want_of_a_task_id():
    """EmilLindfors/a2a-rs/issues/51. The server demands the optional `taskId`. The error's wording is our own."""
    return [send(error(-32602, "task_id must not be empty"))], [send(DONE)]


@report(calls={2, 3}, sides={"client", "peer"}, least="note", words=r"credentials|Authorization")
def push_with_empty_credentials():
    """a2aproject/a2a-js/pull/634. The client's credentials are empty, the peer omits the header, and the push fails."""
    pushing = served(capabilities={"pushNotifications": True})

    def configure(credentials):
        return hooked(HOOK, authentication={"scheme": "Bearer", "credentials": credentials})

    signed_push = pushed(Authorization="Bearer hook-secret-1234")
    return [pushing, configure(""), pushed(answer=401)], [pushing, configure("hook-secret-1234"), signed_push]


each_report = pytest.mark.parametrize("case", REPORTS, ids=lambda case: case.build.__name__)


@each_report
def test_lint_names_the_cause(case):
    reported, _ = case.build()
    found = findings(*reported)
    assert any(map(case.is_named_by, found)), [(each.call, each.side, each.severity, each.message) for each in found]


@each_report
def test_the_innocent_twin_is_not_blamed(case):
    _, twin = case.build()
    assert alarms(*twin) == []
    assert [each.message for each in findings(*twin) if case.is_named_by(each)] == []


@pytest.mark.parametrize("name", ["request_without_jsonrpc_and_id", "card_sought_under_the_endpoint"])
def test_the_peer_is_not_blamed_for_a_refusal_that_the_client_earned(name):
    reported, _ = next(case for case in REPORTS if case.build.__name__ == name).build()
    assert {each.side for each in findings(*reported)} == {"client"}


def test_a_stale_poll_is_one_finding_against_the_peer():
    found = findings(old_send(old_task("completed")), call("tasks/get", {"id": "t1"}, old_task("working"), headers={}))
    assert [(each.side, "stale" in each.message) for each in found] == [("peer", True)]


@pytest.mark.parametrize("first, is_named", [("Order paper", True), ("A4", False)])
def test_one_answer_that_is_sent_over_and_over_without_ids(first, is_named):
    asked = [old_task("input-required", id=f"t{n}", contextId=f"c{n}") for n in range(3)]
    for each in asked:
        each["status"]["message"] = old_message("Which size?", role="agent")
    steps = [old_send(each, text, messageId=each["id"]) for each, text in zip(asked, (first, "A4", "A4"), strict=True)]
    assert ("task/repeated-question" in [each.rule for each in findings(*steps)]) is is_named
