"""Invented ids are paired over the whole run. Ids that are data are not."""

import json
import random
import uuid

import pytest

from a2atap.model.traffic import CallKind, Request
from support.captured.replay import Agent, call, chat
from support.replaying import said
from support.traffic import Step, encode, message, rpc, send, task

A, B, X, Y, Z = (str(uuid.UUID(int=random.Random(seed).getrandbits(128))) for seed in range(5))


def tool_result(call_id, text="done"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


@pytest.mark.parametrize(
    "sent",
    [
        lambda id_: tool_result(f"adk-{id_}"),
        lambda id_: tool_result(f"call_{id_[:8]}Qx"),
        lambda id_: tool_result(f"tooluse_-{id_[:13]}Q"),
        lambda id_: {"role": "model", "parts": [{"functionResponse": {"id": id_, "name": "f", "response": {}}}]},
        lambda id_: f"Be brief.\nSession ID: {id_.replace('-', '')}",
        lambda id_: f"Message(message_id='{id_}')",
        lambda id_: json.dumps({"result": json.dumps({"contextId": f"ctx-{id_}"})}),
        lambda id_: json.dumps({"jsonrpc": "2.0", "id": id_, "result": {}}),
    ],
)
def test_an_invented_id_is_paired(sent):
    assert Agent(call(chat(sent(A)), "ok"), strict=True).ask(sent(X)) == "ok"


@pytest.mark.parametrize(
    "old, new",
    [
        (f"Refund order {A}", f"Refund order {X}"),
        (f'{{"order_id": "{A}"}}', f'{{"order_id": "{X}"}}'),
        (f'{{"id": "{A}", "name": "Ann"}}', f'{{"id": "{X}", "name": "Ann"}}'),
        (f"refund_request_id: {A}", f"refund_request_id: {X}"),
        ("session_id: 12345678", "session_id: 12345679"),
        ("session_id: customer00000001", "session_id: customer00000002"),
        ("call_id: call_mum", "call_id: call_dad"),
    ],
)
def test_an_id_that_is_data_counts(old, new):
    assert Agent(call(chat(old), "ok")).ask(new) == "miss"


def test_a_user_s_id_stays_data_when_it_is_later_given_a_name():
    agent = Agent(call(chat(f"Read mail {A}"), "ok"), call(chat(f"message_id: {A}"), "ok"))
    assert (agent.ask(f"Read mail {X}"), agent.ask(f"message_id: {X}")) == ("miss", "miss")


def deltas(*pieces):
    calls = ({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in pieces)
    return [b"data: " + encode({"choices": [{"index": 0, "delta": each}]}) + b"\n\n" for each in calls]


def joined(body):
    events = [json.loads(block.removeprefix(b"data: ")) for block in body.split(b"\n\n")[:-1]]
    return "".join(each["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"] for each in events)


@pytest.mark.parametrize("reply", [A, deltas(A[:5], A[5:20], A[20:])])
def test_an_id_that_a_server_issued_counts(reply):
    agent = Agent(call(chat("go"), reply), call(chat(tool_result(A)), "ok"))
    assert (agent.ask(tool_result(X)), agent.ask(tool_result(A))) == ("miss", "ok")


def test_an_id_that_a_live_model_issues_is_paired():
    sent = [message("go", metadata={"tool_call_id": f"call_{id_}"}) for id_ in ("Ab3dEf9h", "Zy8xWv2t")]
    calls = call(chat("go"), "call_Ab3dEf9h"), send(task("COMPLETED", "ok"), sent[0])
    for live, outcome in ([CallKind.MODEL], "ok"), ([], "miss"):
        assert said(Agent(*calls, live=live).send("go", metadata=sent[1]["metadata"])) == outcome


@pytest.mark.parametrize("live", [X, X[:8]])
def test_an_id_that_is_split_over_deltas_is_rewritten(live):
    agent = Agent(call(chat(f"contextId: {A}"), deltas('{"c": "', A[:5], A[5:30], f'{A[30:]}"}}')))
    assert joined(agent.fetch(chat(f"contextId: {live}"))) == f'{{"c": "{live}"}}'


def test_an_id_in_a_header_is_paired():
    def get(id_):
        return Request("GET", "http://a/", (("X-Request-Id", id_),))

    assert Agent(call(get(A), f"for {A}".encode())).fetch(get(X)) == f"for {X}".encode()


def test_a_masked_id_is_still_rewritten():
    agent = Agent(call(chat(f"Order {B}, run_id={A}"), f"{A} {B}"), masks=["uuid"])
    assert agent.ask(f"Order {Y}, run_id={X}") == f"{X} {B}"


def test_a_tool_result_may_quote_a_whole_task():
    sent = message("Book", contextId=A)
    booked = task("COMPLETED", "booked", id=B, contextId=A, history=[sent])
    agent = Agent(send(booked, sent), call(chat(json.dumps(booked)), f"see {A}"), strict=True)
    live = agent.send("Book", contextId=X)
    assert agent.ask(json.dumps(live | {"id": Y})) == "miss"
    assert agent.ask(json.dumps(live | {"contextId": Y})) == "miss"
    assert agent.ask(json.dumps(live)) == f"see {X}"


def test_the_model_s_pairs_choose_the_conversation_at_a_peer():
    calls = [call(chat(f"{who} talks in {id_}"), id_) for who, id_ in (("Ann", A), ("Bob", B))]
    calls += [
        send(task("COMPLETED", who, id=who, contextId=id_), message("Who?", contextId=id_))
        for who, id_ in (("Ann", A), ("Bob", B))
    ]
    agent = Agent(*calls, strict=True)
    assert [agent.ask(f"Ann talks in {X}"), agent.ask(f"Bob talks in {Y}")] == [X, Y]
    assert [said(agent.send("Who?", contextId=id_)) for id_ in (Y, X)] == ["Bob", "Ann"]


def test_an_id_flows_from_a_message_s_metadata_to_the_model():
    sent = message("Book", metadata={"tool_call_id": f"adk-{A}"})
    agent = Agent(send(task("COMPLETED", f"for {A}"), sent), call(chat(tool_result(f"adk-{A}")), "ok"), strict=True)
    assert said(agent.send("Book", metadata={"tool_call_id": f"adk-{X}"})) == f"for {X}"
    assert [agent.ask(tool_result(f"adk-{id_}")) for id_ in (Y, X)] == ["miss", "ok"]


def test_a_json_rpc_id_that_a_prompt_quotes_is_paired():
    step = Step(
        rpc("SendMessage", {"message": message("hi")}, A),
        [encode({"jsonrpc": "2.0", "id": A, "result": {"task": task("COMPLETED")}})],
    )
    agent = Agent(step, call(chat(step.chunks[0].decode()), "ok"))
    assert agent.ask(json.dumps(agent.call("SendMessage", {"message": message("hi")}, X))) == "ok"


def test_a_client_can_run_twice_unless_the_replay_is_strict():
    calls = call(chat(f"run_id: {A}"), "one"), call(chat(f"Go on with {A}"), f"two {A}")
    for strict, second in (False, ["one", f"two {Y}"]), (True, ["miss", "miss"]):
        agent = Agent(*calls, strict=strict)
        runs = [[agent.ask(f"run_id: {id_}"), agent.ask(f"Go on with {id_}")] for id_ in (X, Y)]
        assert runs == [["one", f"two {X}"], second]
        assert agent.ask(f"Go on with {Z}") == "miss"


def test_a_forwarded_miss_is_kept_in_recorded_terms():
    first = call(chat(f"contextId: {A}"), "ok")
    agent, missed = Agent(first), call(chat(f"More of {X}", tool_result(Y)), deltas(X[:9], X[9:]))
    assert agent.ask(f"contextId: {X}") == "ok"
    again, fresh = Agent(first, agent.replayer.in_recorded_terms(missed), strict=True), str(uuid.uuid4())
    assert again.ask(f"contextId: {Z}") == "ok"
    assert joined(again.fetch(chat(f"More of {Z}", tool_result(fresh)))) == Z


@pytest.mark.parametrize("seed", range(4))
def test_a_run_matches_exactly_when_it_renames_invented_ids_one_to_one(seed):
    """Each request cites some earlier ids and may bring a new one. Citing any other id in its place is a miss."""
    rng = random.Random(seed)
    shapes = [lambda: str(uuid.UUID(int=rng.getrandbits(128))), lambda: f"call_{rng.getrandbits(96):024X}"]
    live_of, steps = {}, []
    for number in range(12):
        shape, origin = rng.choice(shapes), rng.choice(["invented", "issued", "user"])
        new, cited = shape(), rng.choices(list(live_of), k=min(len(live_of), 3))
        live_of[new] = shape() if origin == "invented" else new
        brought = {"invented": " session_id={}", "user": " order {}", "issued": ""}[origin]
        sent = cited + [new] * bool(brought)
        steps.append(
            (
                rng.choice(["model", "peer"]),
                f"step {number}:" + " ({})" * len(cited) + brought,
                sent,
                cited,
                [*sent, new],
            )
        )

    def recorded(number, to, text, sent, _, quoted):
        if to == "model":
            return call(chat(text.format(*sent)), " ".join(quoted))
        return send(task("COMPLETED", " ".join(quoted), id=f"t{number}", contextId=f"c{number}"), text.format(*sent))

    agent = Agent(*(recorded(number, *step) for number, step in enumerate(steps)), strict=True)
    for to, text, sent, cited, quoted in steps:
        answer = agent.ask if to == "model" else lambda prompt: said(agent.send(prompt))
        live = [live_of[id_] for id_ in sent]
        for position, id_ in enumerate(sent):
            is_fixed = position < len(cited) or live_of[id_] == id_
            wrong = {live_of[each] for each in cited} | ({rng.choice(shapes)()} if is_fixed else set())
            for other in sorted(wrong - {live[position]}):
                assert answer(text.format(*live[:position], other, *live[position + 1 :])) == "miss"
        assert answer(text.format(*live)) == " ".join(live_of[id_] for id_ in quoted)
    assert not agent.replayer.captured_never_made()
