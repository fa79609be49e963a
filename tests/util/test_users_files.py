"""Reading the files that users write: encodings, size limits, and errors that name the cause."""

import gzip
import os
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from a2atap.cassette.reader import read_cassette
from a2atap.lint.baseline import Baseline
from a2atap.policy.manifest import read_manifest
from a2atap.query.eval.assertions import read_assertions
from a2atap.rewrite.parser import RuleParser
from a2atap.scenario.spec.reader import read_scenario
from a2atap.util.errors import BadInput
from a2atap.util.limits import CASSETTE_BYTES, TEXT_FILE_BYTES
from a2atap.util.userfiles import yamlload
from a2atap.util.userfiles.jsonfile import read_json
from a2atap.util.userfiles.yamlfile import YamlFile
from support.damage import CASSETTE, mistyped
from support.sockets.sdks import ROOT

FILE = Path("f")
READERS = {
    "rules": RuleParser(["flights"]).read,
    "reply": lambda path: RuleParser([]).parse(f"custom={path}"),
    "baseline": lambda path: Baseline(path, date(2027, 1, 1)),
    "scenario": read_scenario,
    "acs": read_manifest,
    "card": read_json,
    "assertions": read_assertions,
    "cassette": read_cassette,
}
SAMPLES = {
    "rules": """\
rules:  # café
  - &busy
    name: >
      flights is

      busy
    when: peer == "flights"
    times: 2
    do: {http: 503}
  - {<<: *busy, do: {drop: true}, chance: 0.1}
""",
    "reply": "set:\n  $.task.id: |\n    a\n    b\ndelete: ['$..history']\n",
    "baseline": "baseline:\n  - {rule: stream/early-end, reason: Known, side: peer, expires: 2027-03-31}\n",
    "scenario": (ROOT / "src/a2atap/scenario/bundled/expiry.yaml").read_text("utf-8"),
    "acs": (ROOT / "src/a2atap/scenario/bundled/consent.acs.yaml").read_text("utf-8"),
}
YAML_WORDS = [
    "&a ",
    "*a",
    "*busy",
    "<<: ",
    "!!set ",
    "!!omap ",
    "!!str ",
    "!!binary ",
    "!x ",
    "? ",
    "---\n",
    "~",
    ".nan",
]


def refusal(read, content):
    FILE.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(BadInput) as caught:
        read(FILE)
    return str(caught.value)


def as_json(path):
    file = YamlFile(path)
    return file.as_json(file.root)


def laughs(first, wrap):
    return f"[&a0 {first}" + "".join(f", &a{n + 1} " + wrap.format(", ".join([f"*a{n}"] * 9)) for n in range(12)) + "]"


BOMBS = {
    "laughs": ("rules:\n- do: drop\n  name: " + laughs("[x]", "[{}]"), "expands to more than the limit"),
    "laughs under a duplicate key": (f"a: {laughs('[x]', '[{}]')}\na: 1", "expands to more than the limit"),
    "merges": (laughs("{k: 1}", "{{<<: [{}]}}"), "expands to more than the limit"),
    "a long text, often": (f"[&s {'x' * 20_000}{', *s' * 4000}]", "expands to more than the limit"),
    "a chain of merges": (
        "- &a0 {k: 1}\n" + "".join(f"- &a{n + 1} {{<<: *a{n}, k{n}: 1}}\n" for n in range(8000)),
        "nested more than 100 deep",
    ),
    "a loop": ("rules: &r\n- do: drop\n  name: *r\n", "3:9: the alias *r is inside"),
    "a loop of merges": ("rules: &r\n  <<: *r\n", "2:7: the alias *r is inside"),
    "brackets": ("[" * 100_000, "nested more than 100 deep"),
    "dashes": ("- " * 100_000, "nested more than 100 deep"),
}
CAPPED = """
import resource, sys
from pathlib import Path
from a2atap.util.errors import BadInput
from a2atap.util.userfiles.yamlfile import YamlFile
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
for name in sys.argv[1:]:
    try:
        YamlFile(Path(name))
    except BadInput as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory")
def test_bombs_are_refused_under_a_cap_on_memory_and_time():
    for name, (text, _) in BOMBS.items():
        Path(name).write_text(text)
    command = [sys.executable, "-c", CAPPED, *BOMBS, "/dev/zero"]
    *said, endless = subprocess.check_output(command, text=True, timeout=60).splitlines()
    for line, (name, (_, cause)) in zip(said, BOMBS.items(), strict=True):
        assert line.startswith(f"{name}:") and cause in line
    assert "larger than the limit of 4 MiB" in endless


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_kind_of_yaml_has_the_limits(kind, monkeypatch):
    assert "expands to more than" in refusal(READERS[kind], BOMBS["laughs"][0])
    assert "limit of 200,000 lines" in refusal(READERS[kind], "#\n" * 200_001)
    monkeypatch.setattr(yamlload, "YAML_WRITTEN_NODES", 100)
    assert "limit of 100 keys and values" in refusal(READERS[kind], "- 1\n" * 100)


@pytest.mark.parametrize("kind", READERS)
def test_a_file_past_its_size_is_refused(kind):
    limit = CASSETTE_BYTES if kind == "cassette" else TEXT_FILE_BYTES
    FILE.touch()
    os.truncate(FILE, limit + 1)
    with pytest.raises(BadInput, match=f"larger than the limit of {limit // 2**20} MiB"):
        READERS[kind](FILE)


@pytest.mark.parametrize("kind", ["card", "cassette"])
def test_json_past_its_depth_is_refused(kind):
    assert re.search("nested more than 20[01] deep", refusal(READERS[kind], '{"a":' * 100_000))


def test_yaml_within_the_limits_is_read():
    FILE.write_text(f"a: &a [{'x, ' * 100}]\nb: [{'*a, ' * 100}]\nc: &a {'[' * 99}{']' * 99}")
    read = as_json(FILE)
    assert read["b"] == [["x"] * 100] * 100 and str(read["c"]).count("[") == 99


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\r\n"), ("utf-16-le", "\r\n"), ("utf-16-be", "\r")])
def test_yaml_reads_the_same_however_it_is_saved(kind, encoding, newline):
    FILE.write_bytes(f"\ufeff{SAMPLES[kind]}".replace("\n", newline).encode(encoding))
    plain = YAML(typ="safe", pure=True).load(SAMPLES[kind].replace("2027-03-31", "'2027-03-31'"))
    assert as_json(FILE) == plain and READERS[kind](FILE)


@pytest.mark.parametrize(
    "content, cause",
    [
        ("text: “No seats”", "f:1:7: YAML takes a curly quote for part of the text"),
        ("{text: \u2018No seats, sorry\u2019}", "f:1:8: YAML takes a curly quote"),
        ("a:\n  - name:\tbusy", "f:2:10: YAML needs a space here, and this is a tab"),
        ("id: {{taskId}}", "f:1:6: a key must be text. If this is text that has a brace, quote it"),
        ("a: 1\nb: \x1b[0m", "f:2:4: YAML can't have the character U+001B"),
        ("a: 1\n---\nb: 2", "f:2:1: expected a single document"),
        ("a: 0x_", "f:1:4: this is no valid int"),
        ("a: !!bool x", "f:1:4: this is no valid bool"),
        ("a: 0x" + "f" * 9000, "f:1:4: this number is too large"),
        ("%YAML 1.3\n---\na: 1", "f can't be read as YAML: version"),
        (b"\xef\xbb\xbfa: 1\nb: \x93x\x94", "f:2: this is not UTF-8 text"),
        (gzip.compress(b"a: 1"), "f:1: this is not UTF-8 text"),
        ("a: 1".encode("utf-16-le"), "f:1:2: YAML can't have the character U+0000"),
        ("a: &a [1]\n*a : 2", "f:2:1: a key must be text"),
        ("a: *b", "f:1:4: found undefined alias 'b'"),
        ("[" * 101 + "]" * 101, "f:1:101: this is nested more than 100 deep"),
    ],
    ids=range(16),
)
def test_a_typo_in_yaml_is_named(content, cause):
    assert refusal(YamlFile, content).startswith(cause)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content, value",
    [
        ("[2027-01-05T10:00:00.50Z, 2027-13-45]", ["2027-01-05T10:00:00.50Z", "2027-13-45"]),
        ("a: &day 2027-01-05\n*day : 1", {"a": "2027-01-05", "2027-01-05": 1}),
        ("[&a [&a x, *a], *a]", [["x", "x"], "x"]),
        ("[010, no]", [10, "no"]),
        ("%YAML 1.1\n---\n[010, no]", [8, False]),
        ("# nothing", None),
    ],
)
def test_yaml_values_keep_their_meaning(content, value):
    FILE.write_text(content)
    assert as_json(FILE) == value


def test_curly_quotes_that_are_meant_stay():
    FILE.write_text('- "“Hi”"\n- “Hi,” she said\n- it\u2019s “fine”', "utf-8")
    assert as_json(FILE) == ["“Hi”", "“Hi,” she said", "it\u2019s “fine”"]


@pytest.mark.parametrize("kind", ["card", "cassette"])
@pytest.mark.parametrize(
    "content, cause",
    [
        ('```json\n{"a": 1}\n```', "Markdown fence"),
        ('// mine\n{"a": 1}', "comment"),
        ('{"a": [1, ]}', "comma"),
        ("{“a”: 1}", "curly quote"),
        ("{'a': 1}", "single quote"),
        ('{"a":\xa01}', "no-break space"),
        (" \n", "empty"),
    ],
)
def test_a_typo_in_json_is_named(kind, content, cause):
    assert cause in refusal(READERS[kind], content)


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999", "1" * 5000], ids=lambda number: number[:9])
def test_a_number_that_json_lacks_has_its_line(number):
    assert ":2:7: this is not JSON" in refusal(READERS["card"], f'{{"a": "\\" NaN", "b": -1.5,\n "c": {number}}}')


def test_a_cassette_that_a_formatter_went_over_is_told_from_a_cut_one():
    lines = CASSETTE.read_text("utf-8").splitlines()
    for text in (f"[{','.join(lines)}]", "\n".join(lines).replace("{", "{\n  ")):
        assert refusal(read_cassette, text).startswith("f:1: it has been reformatted")
    assert refusal(read_cassette, f"\n{lines[0]}\n \n\n{lines[1][:40]}").startswith("f:5: the line is cut short")


@settings(suppress_health_check=list(HealthCheck))
@given(st.sampled_from(list(SAMPLES)), st.data())
def test_no_typo_in_yaml_does_worse_than_a_refusal(kind, data):
    FILE.write_text(data.draw(mistyped(SAMPLES[kind], YAML_WORDS)), "utf-8")
    try:
        READERS[kind](FILE)
    except BadInput as error:
        assert re.match(r"(in the rule: )?f[: ]", str(error))
