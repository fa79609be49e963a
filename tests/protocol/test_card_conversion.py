import json
from pathlib import Path

import pytest

from a2atap.protocol.cards.conversion import convert
from a2atap.protocol.cards.dialects import detect, dialect_in, dialect_named
from a2atap.protocol.cards.field_map import written
from a2atap.util.errors import BadInput
from a2atap.util.userfiles.jsonfile import JsonFile
from support.traffic import card


def dialect(field_map=None, name="Acme", known_by=("tools",)):
    text = json.dumps({"name": name, "identifying_fields": known_by, "field_map": field_map, "other": 1})
    return dialect_in(JsonFile(Path("d.json"), "dialect", text))


GROUPS = {"groups": [{"label": "g", "tools": [{"key": "a", "on": ["x"]}, {"key": "b"}]}, {"tools": [{"key": "c"}]}]}


@pytest.mark.parametrize(
    "source, field_map, expected",
    [
        ({"by": {"name": "A"}}, {"by.name": "provider.organization"}, {"provider": {"organization": "A"}}),
        ({"provider": "A"}, {"provider": "provider.organization"}, {"provider": {"organization": "A"}}),
        ({"name": "n1", "title": "A"}, {"title": "name", "name": None}, {"name": "A"}),
        (
            {"name": "d", "description": "n"},
            {"name": "description", "description": "name"},
            {"name": "n", "description": "d"},
        ),
        ({"urls": ["a", "b"]}, {"urls[1]": "iconUrl", "urls[2]": "name"}, {"iconUrl": "b"}),
        (
            {"tools": [{"n": "A"}, {"k": "b", "n": "B"}, {"k": None}]},
            {"tools[].k": "skills[].id", "tools[].n": "skills[].name"},
            {"skills": [{"name": "A"}, {"id": "b", "name": "B"}, {}]},
        ),
        ({"skills": ["a", "b"]}, {"skills[]": "skills[].id"}, {"skills": [{"id": "a"}, {"id": "b"}]}),
        (
            {"skills": [{"k": "a"}, {"k": "b", "name": "B"}]},
            {"skills[].k": "skills[].id"},
            {"skills": [{"id": "a"}, {"id": "b", "name": "B"}]},
        ),
        (
            {"tools": [{"k": "a", "name": "A", "cost": 1}]},
            {"tools[].k": "skills[].id", "tools[].cost": None, "tools": "skills"},
            {"skills": [{"id": "a", "name": "A"}]},
        ),
        (
            {"tools": [{"in": ["a", "b"]}, {"in": ["b", "c"]}]},
            {"tools[].in[]": "defaultInputModes"},
            {"defaultInputModes": ["a", "b", "c"]},
        ),
        (
            GROUPS,
            {
                "groups[].tools[].key": "skills[].id",
                "groups[].label": "skills[].tags[]",
                "groups[].tools[].on[]": "skills[].tags[]",
            },
            {"skills": [{"id": "a", "tags": ["g", "x"]}, {"id": "b", "tags": ["g"]}, {"id": "c"}]},
        ),
        (
            GROUPS,
            {"groups[].label": "skills[].id", "groups[].tools[].key": "skills[].examples"},
            {"skills": [{"id": "g", "examples": ["a", "b"]}, {"examples": ["c"]}]},
        ),
        (
            {"at": ["a", "b"], "by": "GRPC"},
            {"by": "supportedInterfaces[].protocolBinding", "at[]": "supportedInterfaces[].url"},
            {"supportedInterfaces": [{"url": url, "protocolBinding": "GRPC"} for url in "ab"]},
        ),
        (
            {"at": "https://a.example"},
            {"at": "url"},
            {
                "supportedInterfaces": [
                    {"url": "https://a.example", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"}
                ]
            },
        ),
        ({"capabilities": [{"k": "a", "x": 1}]}, {"capabilities[].k": "skills[].id"}, {"skills": [{"id": "a"}]}),
        ({"sse": False, "signatures": [{}]}, {"sse": "capabilities.streaming"}, {"capabilities": {"streaming": False}}),
    ],
)
def test_a_map_moves_every_value_and_leaves_the_original_alone(source, field_map, expected):
    before = json.dumps(source)
    conversion = convert(source, dialect(field_map))
    assert (conversion.card, conversion.conflicts, json.dumps(source)) == (expected, [], before)


def test_every_field_is_accounted_for():
    source = {"name": "n", "title": "T", "v": [1, 2], "capabilities": "all", "sse": True, "fee": 1, "color": {"a": 1}}
    source["tools"] = [{"k": "a", "cost": 1}, {"k": "b", "cost": 2}]
    field_map = {"title": "name", "v[]": "version", "sse": "capabilities.streaming", "fee": None, "absent": None}
    conversion = convert(source, dialect(field_map | {"tools[].k": "skills[].id"}))
    assert conversion.card == {"name": "n", "capabilities": "all", "version": 1, "skills": [{"id": "a"}, {"id": "b"}]}
    assert conversion.mapped == [("v[]", "version", 1), ("tools[].k", "skills[].id", 2)]
    assert (conversion.dropped, conversion.unmapped) == (["fee"], ["color", "tools[].cost"])
    assert [written(path) for path, _ in conversion.conflicts] == ["title", "v[1]", "sse"]
    assert conversion.source_of(("skills", "1", "id")) == ("tools", 1, "k")


def test_a_map_that_multiplies_a_value_past_the_limit_is_refused():
    source = {"about": "x" * 2**20, "tools": ["a"] * 1000}
    with pytest.raises(BadInput, match="limit of 4 MiB"):
        convert(source, dialect({"about": "skills[].description", "tools[]": "skills[].id"}))


@pytest.mark.parametrize(
    "source, name",
    [
        (card(), "A2A 1.0 (native)"),
        (card(protocolVersion="0.3.0", tools=[]) | {"url": "https://a.example"}, "A2A 1.0 (native)"),
        ({"url": "u", "protocolVersion": "0.3.0", "capabilities": {}, "tools": []}, "A2A 0.3"),
        ({"url": "u", "capabilities": {}}, None),
        ({"url": "u", "capabilities": {}, "tools": []}, "Acme"),
        ({"tools": [], "bots": []}, "Bots"),
    ],
)
def test_detection(source, name):
    found = detect(source, [dialect(), dialect(name="Bots", known_by=["tools", "bots"])])
    assert (found and found.name) == name


def test_a_dialect_is_chosen_by_a_part_of_its_name():
    given = [dialect(name="Acme 2"), dialect(name="Acme")]
    assert [dialect_named(text, given).name for text in ("CME", "acme", "0.3")] == ["Acme 2", "Acme", "A2A 0.3"]


@pytest.mark.parametrize(
    "text, error",
    [
        ("\n []", "d.json:2:2: it is JSON, but not an object"),
        ('{"name": "A"}', "d.json:1:1: a dialect needs `identifying_fields`"),
        ('{"name": "A",\n "identifying_fields": "tools"}', "d.json:2:2: `identifying_fields` must be a list"),
        ('{"name": "A", "identifying_fields": [],\n "notes": ["a", 2]}', "d.json:2:17: `notes` must be a list"),
        ('{"name": "A", "identifying_fields": [], "field_map": {\n"a": "b..c"}}', 'd.json:2:1: "b..c" is not a path'),
        ('{"name": "A", "identifying_fields": [], "field_map": {\n"a": 3}}', "d.json:2:1: 3 is not a path"),
    ],
)
def test_a_mistake_in_a_dialect_has_its_place(text, error):
    with pytest.raises(BadInput, match=error):
        dialect_in(JsonFile(Path("d.json"), "dialect", text))
