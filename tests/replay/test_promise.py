"""Requests that differ outside the fields that matching ignores never share an answer."""

import copy
import json
import uuid

from hypothesis import given, settings
from hypothesis import strategies as st

from a2atap.util.values import members
from support.replaying import Client, said, timed
from support.traffic import Step, message, result, rpc, task

# Few values, which differ in ways that a careless comparison would lose, so that two requests are often nearly equal.
WORDS = st.sampled_from(["LIS", "JFK", "lis", "LIS ", "1", "true", "portugal"])
NAMES = st.sampled_from(["code", "key", "token", "id", "url", "text", "metadata", "contextId", "messageId"])
URLS = st.builds(
    "https://files.example/a?{}={}".format, st.sampled_from(["code", "q"]), st.sampled_from(["LIS", "JFK"])
)
LEAVES = WORDS | URLS | st.sampled_from([0, 1, 1.5, True, False, None, ""])
FREE_FORM = st.dictionaries(NAMES, LEAVES | st.lists(LEAVES, max_size=2), min_size=1, max_size=2)
PARTS = st.one_of(
    st.fixed_dictionaries({"text": WORDS | URLS}),
    st.fixed_dictionaries({"url": URLS}, optional={"mediaType": st.sampled_from(["a/b", "a/c"])}),
    st.fixed_dictionaries({"data": FREE_FORM}),
)
FIELDS = {
    "parts": st.lists(PARTS, min_size=1, max_size=2),
    "metadata": st.none() | FREE_FORM,
    "request metadata": st.none() | FREE_FORM,
    "modes": st.sampled_from([None, ["a/b"], ["a/c"], ["a/b", "a/c"]]),
    "tenant": st.sampled_from([None, "a", "b"]),
    "path": st.sampled_from(["/", "/other"]),
}
CHANGES = st.one_of([st.fixed_dictionaries({name: values}) for name, values in FIELDS.items()])


def params_of(content):
    """Builds the request, with new values each time for the fields that matching ignores."""
    fresh = uuid.uuid4().hex
    trace = {"traceparent": f"00-{fresh}-{fresh[:16]}-01"}
    sent = message("", contextId=fresh, parts=content["parts"], metadata=(content["metadata"] or {}) | trace)
    hook = {"url": f"http://127.0.0.1/{fresh}"}
    configuration = {"taskPushNotificationConfig": hook, "acceptedOutputModes": content["modes"]}
    params = {"message": sent, "configuration": configuration, "metadata": content["request metadata"]}
    return params | {"tenant": content["tenant"]}


def neighbours(content):
    """For each value in the content, a copy of the content with that value changed a little."""
    for index, (_, _, value) in enumerate(members(content)):
        changed = copy.deepcopy(content)
        holder, key, _ = list(members(changed))[index]
        if isinstance(value, str):
            holder[key] = value.replace("LIS", "JFK") if "LIS" in value else value + "s"
            yield changed
        elif type(value) in (bool, int):
            holder[key] = int(value) if type(value) is bool else str(value)
            yield changed


@settings(max_examples=100)
@given(st.fixed_dictionaries(FIELDS), st.lists(CHANGES, max_size=3), st.data())
def test_a_request_gets_its_own_answer_or_a_miss(base, changes, data):
    variants = (base, *neighbours(base), *(base | change for change in changes))
    contents = {json.dumps(each, sort_keys=True): each for each in variants}
    names = data.draw(st.permutations(list(contents)))
    recorded = {name: str(number) for number, name in enumerate(names[: data.draw(st.integers(1, len(names)))])}
    steps = []
    for name, answer in recorded.items():
        params = params_of(contents[name])
        reply = task("COMPLETED", answer, id=f"t{answer}", contextId=params["message"]["contextId"])
        steps.append(Step(rpc("SendMessage", params), [result({"task": reply})], path=contents[name]["path"]))
    client = Client(timed(*steps))
    for name, content in contents.items():
        reply = client.call("SendMessage", params_of(content), uuid.uuid4().hex, path=content["path"])
        assert said(reply["result"]["task"] if isinstance(reply, dict) else reply) == recorded.get(name, "miss")
    assert client.replayer.warnings == []


@settings(max_examples=100)
@given(st.lists(st.text("ab", min_size=1, max_size=4), min_size=1, max_size=4), st.booleans(), st.data())
def test_however_conversations_interleave_each_turn_is_answered_for_its_own_history(conversations, in_one_task, data):
    """A conversation is a word, whose letters are its turns. The peer's answer is all that it was told so far."""
    steps = []
    for number, word in enumerate(conversations):
        for count in range(1, len(word) + 1):
            ids = {"id": f"t{number}" if in_one_task else f"t{number}-{count}", "contextId": f"c{number}"}
            reply = task("INPUT_REQUIRED" if in_one_task else "COMPLETED", word[:count], **ids)
            sent = message(word[count - 1], **(continuing(reply, in_one_task) if count > 1 else {}))
            steps.append(Step(rpc("SendMessage", {"message": sent}), [result({"task": reply})]))
    client, told, last = Client(timed(*steps), strict=True), {}, {}
    for number in data.draw(st.permutations([n for n, word in enumerate(conversations) for _ in word])):
        before = last.get(number)
        told[number] = conversations[number][: len(told.get(number, "")) + 1]
        last[number] = reply = client.send(told[number][-1], **(continuing(before, in_one_task) if before else {}))
        assert said(reply) == told[number]
        assert not before or continuing(reply, in_one_task) == continuing(before, in_one_task)
    assert client.replayer.unused() == []


def continuing(reply, in_one_task):
    return {"contextId": reply["contextId"], **({"taskId": reply["id"]} if in_one_task else {})}
