"""A peer can send anything, and the linter must have a verdict on it."""

import contextlib
from dataclasses import replace

import pytest
from a2a.types import a2a_pb2
from google.api import field_behavior_pb2
from hypothesis import given, settings
from hypothesis import strategies as st
from lint.cases import CASES

from a2atap.protocol.schema.objects import V1_0
from a2atap.util import jsontext
from a2atap.util.values import members
from support.linting import findings

ODD = [
    None,
    True,
    0,
    -1,
    2**70,
    1.5,
    "",
    "x",
    "\ud800",
    "[redacted]",
    "http://[",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"a": {}},
]
TRAFFIC = [steps for broken, _, right in CASES.values() for steps in (broken, right)]


def mangled(data, document):
    places = list(members(holder := [document]))
    container, key, _ = data.draw(st.sampled_from(places))
    container[key] = data.draw(st.sampled_from(ODD))
    return jsontext.dump(holder[0]).encode()


def mangled_bytes(data, raw):
    with contextlib.suppress(ValueError):
        if isinstance(raw, bytes) and data.draw(st.booleans()):
            body = mangled(data, jsontext.parse(raw.removeprefix(b"data: ")))
            return b"data: " + body + b"\n\n" if raw.startswith(b"data: ") else body
    return raw


@settings(max_examples=250)
@given(st.sampled_from(TRAFFIC), st.data())
def test_any_value_in_any_place(steps, data):
    def damage(step):
        request = step.request and mangled_bytes(data, step.request_bytes)
        return replace(step, request=request, chunks=[mangled_bytes(data, each) for each in step.chunks])

    damaged_steps = [(*each[:2], damage(each[2])) if isinstance(each, tuple) else damage(each) for each in steps]
    for finding in findings(*damaged_steps):
        assert finding.message.isprintable() and len(finding.message) < 1000


@pytest.mark.parametrize("name", V1_0.objects)
def test_the_table_of_1_0_agrees_with_the_sdks_descriptors(name):
    fields = a2a_pb2.DESCRIPTOR.message_types_by_name[name].fields
    required = field_behavior_pb2.REQUIRED
    theirs = {
        each.json_name: required in each.GetOptions().Extensions[field_behavior_pb2.field_behavior] for each in fields
    }
    assert {key: member.presence in ("!", "*") for key, member in V1_0.objects[name].items()} == theirs
