import re
from pathlib import Path

import pytest

from a2atap.model.action_catalog import catalogue
from a2atap.rewrite.parser import RuleParser
from a2atap.util.errors import BadInput
from support.cli import a2atap
from support.recordings import record
from support.sockets.sdks import ROOT
from support.traffic import send, task

MANUAL = (ROOT / "docs/reference/rewrites.md").read_text()
READER = RuleParser(["flights"])


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_manuals_rules_however_they_are_saved(encoding, newline):
    Path("sub").mkdir()
    for text, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", MANUAL, re.DOTALL):
        Path("sub", name).write_bytes(text.replace("\n", newline).encode(encoding))
    rules = [
        *READER.read(Path("sub/rules.yaml")),
        *map(READER.parse, re.search(r"```a2atap\n(.*?)```", MANUAL, re.S)[1].splitlines()),
    ]
    assert [(rule.name[:15], rule.times, rule.after, rule.chance, rule.forward) for rule in rules] == [
        ("flights is busy", 2, 0, 1, False),
        ("drop", None, 0, 0.1, True),
        ("custom=edits.ya", None, 0, 1, False),
        ("error=Unsupport", 2, 0, 1, False),
        ('text="no seats ', None, 0, 1, False),
        ("http=429 after=", None, 3, 0.5, False),
        ("drop forward=tr", None, 0, 1, True),
    ]


@pytest.mark.parametrize("written", ["0.00001", "1e-5", ".00001"])
def test_a_small_chance(written):
    Path("r.yaml").write_text(f"rules: [{{do: drop, chance: {written}}}]")
    assert READER.read(Path("r.yaml"))[0].chance == READER.parse(f"drop chance={written}").chance == 0.00001


def test_only_assert_offers_to_declare_a_peer():
    with pytest.raises(BadInput, match=r"Did you mean flights\?\n"):
        READER.parse('drop when peer == "fligths"')
    record(send(task("COMPLETED")))
    done = a2atap("assert", 'no call where peer == "hotels"')
    assert done.returncode == 2 and "declare it with --peer" in done.stderr + done.stdout


def test_every_action_is_listed_and_documented():
    assert len(a2atap("faults").stdout.splitlines()) == len(catalogue()) == 28
    assert [each for each in catalogue() if each.split("=")[-1 if each.islower() else 0] not in MANUAL] == []


@pytest.mark.parametrize(
    "rule, complaint",
    [
        ("eror=TaskNotFound", "Did you mean error?"),
        ("error=TaskNotFund", "Did you mean TaskNotFound?"),
        ("injection", "Did you mean hostile=injection?"),
        ("hostile=fish", "Did you mean phish?"),
        ("state=completed", "false-success"),
        ("delay=2", "with its unit"),
        ("delay", "delay=DURATION"),
        ("drop=1", "takes no value"),
        ("http=99", "from 200 to 599"),
        ("text=two words", "goes in quotes"),
        ('text="open', "never closed"),
        ("drop tims=1", "Did you mean times?"),
        ("drop chance=50%", "from 0 to 1"),
        ("drop chance=nan", "from 0 to 1"),
        ("drop chance=1.5", "from 0 to 1"),
        ("corrupt forward=true", "goes with error"),
        ('drop when peer == "fligths"', "Did you mean flights?"),
        ("drop when status == 200", "not known when a request comes"),
        ("drop when", "expected a field"),
        ("custom=absent.json", "cannot read absent.json"),
        ("custom=absent.py", "name the function"),
        ("", "a rule is ACTION"),
    ],
)
def test_a_mistaken_rule(rule, complaint):
    with pytest.raises(BadInput, match=re.escape(complaint)):
        READER.parse(rule)


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{n}: &{n} [{', '.join([f'*{p}'] * 8)}]\n" for p, n in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("rules:\n  - do: {drop: true}\n    tims: 2\n", "r.yaml:3:5: unknown key tims. Did you mean times?"),
        ("rules:\n  - do: {dely: 2s}\n", "r.yaml:2:10: there is no action dely. Did you mean delay?"),
        ("rules:\n  - do: {http: lots}\n", "r.yaml:2:16: http takes"),
        ("rules:\n  - do: drop\n    times: -1\n", "r.yaml:3:12: times is a whole number"),
        ("rules:\n  - do: drop\n    when: pear == 'x'\n", "r.yaml:3:11: calls have no field pear. Did you mean peer?"),
        ("rules:\n  - do: drop\n    when:\n", "expected a field"),
        ("rules:\n  - do: {text: 1.10}\n", "Put it in quotes"),
        ("rules:\n  - do: {drop: false}\n", "takes no value"),
        ("rules:\n  - do: {drop: true, hang: true}\n", "r.yaml:2:5: a rule needs"),
        ("rules:\n  - do: drop\n    do: hang\n", "r.yaml:3:5: found duplicate key"),
        ("rules:\n\t- do: drop\n", "r.yaml:2:1: YAML is indented with spaces"),
        ("```yaml\nrules: [{do: drop}]\n```\n", "r.yaml:1:1: this is a Markdown fence"),
        ("rules:\n  - name:\xa0busy\n    do: drop\n", "r.yaml:2:10: a no-break space"),
        ("rules:\n  - {do:\xa0drop}\n", "r.yaml:2:6: a no-break space"),
        ("rule: []\n", "r.yaml:1:1: unknown key rule. Did you mean rules?"),
        ("rules: [drop]\n", "r.yaml:1:9: a rule has the keys"),
        ("", "r.yaml:1:1: expected `rules:`"),
        ("rules: !!python/object/apply:os.getpid []\n", "expected `rules:`"),
    ],
)
def test_a_mistaken_file(text, complaint):
    Path("r.yaml").write_text(text)
    with pytest.raises(BadInput, match=re.escape(complaint)):
        READER.read(Path("r.yaml"))


@pytest.mark.parametrize(
    "name, text, complaint",
    [
        ("c.yaml", "tsak: {}\n", "c.yaml:1:1: unknown key tsak. Did you mean task?"),
        ("c.yaml", "set: {a.b: 1}\n", "c.yaml:1:7: a.b is not a JSONPath"),
        ("c.yaml", "task:\n" + "".join(f"  {line}\n" for line in BOMB.splitlines()), "expands to more than"),
        ("c.yaml", "message: {parts: [{text:\xa0hi}]}\n", "c.yaml:1:20: a no-break space"),
        ("c.json", '// mine\n{\n  "task": {}\n}\n', "c.json:1:1: // begins no comment"),
        ("c.py:edit", "import absent_module\n", "c.py:1: ModuleNotFoundError"),
        ("c.py:edit", "def edits(call, event): pass\n", "Did you mean edits?"),
    ],
    ids=range(7),
)
def test_a_mistaken_custom_file(name, text, complaint):
    Path(name.partition(":")[0]).write_text(text)
    with pytest.raises(BadInput, match=re.escape(complaint)):
        READER.parse(f"custom={name}")


def test_it_is_refused_before_the_tap_starts():
    done = a2atap("record", "--forward", "http://127.0.0.1:1", "--rewrite", "drop tims=1")
    assert done.returncode == 2 and done.stderr.endswith("drop tims=1\n     ^\n") and not Path("a2atap.db").exists()
