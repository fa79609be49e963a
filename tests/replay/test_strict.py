"""Which delegations --strict demands."""

from a2atap.model.traffic import NO_PARENT, NO_PEER, ParentLink
from a2atap.pipeline.options import PipelineOptions
from a2atap.pipeline.results import RunResults
from support.replaying import Client, documents, said, timed
from support.traffic import message, send, task


def asks(text, number, reply="ok", **sent):
    return send(task("COMPLETED", reply, id=f"t{number}"), message(text, **sent))


STEPS = [asks("trip", 1), asks("flight", 2), asks("weather", 3), asks("bill", 4)]
NESTED = {"peers": {1: "outer", 2: "inner", 3: "deep", 4: "inner"}, "spans": {1: (1, 3.9), 2: (2, 3.8)}}
LINKS = {2: ParentLink(1, "traceparent", "outer"), 3: ParentLink(2, "process", "inner")}


def plan_after(cassette, *calls):
    client = Client(cassette, strict=True)
    for number, peer in calls:
        client.begin(STEPS[number - 1], peer)
    return RunResults(PipelineOptions(replayer=client.replayer))


def test_onward_calls_are_not_demanded_at_any_depth_but_the_clients_own_are():
    cassette = timed(*STEPS, **NESTED, causes=LINKS)
    assert plan_after(cassette, (1, "outer"), (4, "inner")).errors() == []
    plan = plan_after(cassette, (1, "outer"))
    assert plan.errors() == ['--strict: the delegation "bill" to inner (call 4) was never made.']
    assert plan.as_json()["unused"] == [2, 3, 4]  # chaos must aim no fault at any of these


def test_a_known_caller_is_enough_where_the_parent_is_ambiguous():
    causes = {2: ParentLink(NO_PARENT, "process", "outer"), 3: ParentLink(NO_PARENT, "process", NO_PEER)}
    [complaint] = plan_after(timed(*STEPS[:3], **NESTED, causes=causes), (1, "outer")).errors()
    assert complaint.endswith("(call 3) was never made.")


def test_a_client_that_is_also_a_peer_must_still_make_its_calls():
    causes = {number: ParentLink(NO_PARENT, "process", "app") for number in (1, 3)} | {
        2: ParentLink(1, "process", "outer")
    }
    cassette = timed(*STEPS[:3], peers={1: "outer", 2: "app", 3: "outer"}, spans={1: (1, 2.9)}, causes=causes)
    [complaint] = plan_after(cassette, (1, "outer")).errors()
    assert "call 3" in complaint


def test_a_call_that_only_cites_an_earlier_task_is_the_clients_own():
    cassette = timed(*STEPS, **NESTED, causes=LINKS | {4: ParentLink(1, "reference", None)})
    [complaint] = plan_after(cassette, (1, "outer")).errors()
    assert "call 4" in complaint


def test_a_call_without_a_link_is_demanded_with_a_word_on_who_may_have_made_it():
    [complaint] = plan_after(timed(*STEPS[:2], **NESTED), (1, "outer")).errors()
    assert "(call 2) was never made" in complaint and "outer was at work on call 1" in complaint


def test_the_client_gets_its_own_answer_where_a_peer_sent_the_same_in_the_same_context():
    steps = [STEPS[0], asks("x", 2, "onward", contextId="c1"), asks("x", 3, "own", contextId="c1")]
    cassette = timed(*steps, peers={1: "outer"}, spans={1: (1, 2.9)}, causes={2: LINKS[2]})
    client = Client(cassette, strict=True)
    assert documents(client.begin(STEPS[0], "outer")) and said(client.send("x", contextId="mine")) == "own"
    assert RunResults(PipelineOptions(replayer=client.replayer)).errors() == []
