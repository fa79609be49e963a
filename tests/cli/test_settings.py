"""Project settings, from a2atap.toml or pyproject.toml."""

import json
from pathlib import Path

import pytest

from support.cli import Tap, a2atap, forward
from support.recordings import on_disk, record, rows
from support.sockets.scripted import call, scripted
from support.traffic import send, task

DONE = send(task("COMPLETED"), "hi")


def runs(*flags, **options):
    done = a2atap("runs", "--json", *flags, **options)
    assert done.returncode == 0, done.stderr
    return len(json.loads(done.stdout))


@pytest.mark.parametrize(("file", "table"), [("a2atap.toml", ""), ("pyproject.toml", "[tool.a2atap]\n")])
def test_a_flag_beats_a_variable_which_beats_the_nearest_file(file, table):
    for count, name in enumerate(("a2atap", "file", "variable", "flag"), start=1):
        for _ in range(count):
            record(db=Path(f"{name}.db"))
    Path(file).write_text(f'{table}db = "file.db"\nignore = ["$.metadata"]\n', encoding="utf-8-sig", newline="\r\n")
    Path("deep").mkdir()
    Path("deep/pyproject.toml").write_text("[project\nnot = ours")
    variable = {"A2ATAP_DB": "variable.db"}
    found = runs("--no-config"), runs(cwd="deep"), runs(env=variable), runs("--db", "flag.db", env=variable)
    assert found == (1, 2, 3, 4)
    Path(file).rename("deep/other.toml")
    assert "deep/file.db" in a2atap("runs", "--config", "deep/other.toml").stderr


def test_a_tap_names_the_file_and_its_flags_add_to_the_projects_redaction():
    step = send(task("COMPLETED"), "apple banana cherry")
    with scripted(step) as peer:
        Path("a2atap.toml").write_text(
            f'redact = ["app.e"]\nname = ["other={peer.url}"]\n[record]\nredact = ["ban.na"]\nquiet = true\n'
        )
        with Tap("record", *forward(peer=peer.url), "--redact", "che.ry") as tap:
            call(tap.url, step)
    assert "a2atap.toml" in tap.log and '→ "' not in tap.log and rows("calls", "peer") == ["peer"]
    assert not any(word in on_disk() for word in (b"apple", b"banana", b"cherry"))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('\nredcat = ["X"]', "a2atap.toml:2: there is no setting redcat. Did you mean redact?"),
        ('secret_env = ["X"]', "Did you mean secret-env?"),
        ("strict = true", "a2atap.toml:1: strict can't be set for every command. Put it in the table of one: [replay]"),
        ('rewrite = ["custom=x.py:f"]', "rewrite can't be set for every command"),
        ('[show]\nrewrite = ["custom=x.py:f"]', "a2atap.toml:2: show has no setting rewrite"),
        ("db = 'x'\n[repaly]\nstrict = true", "a2atap.toml:2: there is no command repaly that takes settings. Did you"),
        ("[record]\nquiet = true\n[replay]\nquiet = 1", "a2atap.toml:4: quiet takes true or false"),
        ("\nreplay.stirct = true", "a2atap.toml:2: replay has no setting stirct. Did you mean strict?"),
        ("\nreplay = {speed = 'fast'}", "a2atap.toml:2: speed takes a number"),
        ('redact = "X"', "redact takes a list"),
        ("db = 5", "db takes a string"),
        ('capture = ["modle"]', "Did you mean model?"),
        ('ignore = ["$.["]', "a2atap.toml:1: ignore: "),
        ("[replay]\ncontrolled = true", "has no setting controlled"),
        ("[runs]\ndelete = [1]", "delete can't be a setting"),
        ('[export]\noutput = "conftest.py"', "output can't be a setting"),
        ("\ndb = “x”", "a2atap.toml:2: this is not valid TOML"),
    ],
)
def test_a_mistake_anywhere_in_the_file_is_an_error_with_its_line(text, says):
    record(DONE)
    Path("a2atap.toml").write_text(text)
    done = a2atap("show")
    assert done.returncode == 2 and says in done.stderr


def test_a_commands_table_applies_to_it_alone():
    record(DONE)
    Path("pyproject.toml").write_text('[project]\nname = "x"\n\n[tool.a2atap.query]\njson = true\nrun = 1\n')
    queried = a2atap("query", "calls")
    assert len(json.loads(queried.stdout)) == 1 and "pyproject.toml" in queried.stderr
    assert a2atap("show").stderr == ""
    assert a2atap("show", "--config", "pyproject.toml", "--no-config").returncode == 2


def test_a_replay_in_a_fresh_checkout_needs_neither_every_peer_nor_the_secrets():
    record(DONE)
    assert a2atap("export", "--format", "cassette", "-o", "c.jsonl").returncode == 0
    Path("a2atap.toml").write_text(
        'db = "build/a.db"\nname = ["hotels=http://127.0.0.1:1"]\nsecret-env = ["UNSET_KEY"]\n'
        '[replay]\noffline = true\nignore-host = ["h"]'
    )
    with Tap("replay", "c.jsonl", "--on-miss=forward") as tap:
        call(tap.url, DONE)
    assert tap.code == 0 and Path("build/a.db").exists()
    for flag, says in (("--name=hotels=http://127.0.0.1:1", "neither a peer"), ("--secret-env=UNSET_KEY", "unset")):
        assert says in a2atap("replay", "c.jsonl", flag, "--", "true").stderr
    assert "unset" in a2atap("record", "--", "true").stderr


def test_a_recording_that_is_asked_for_beats_the_files_cassette():
    record(DONE)
    assert a2atap("export", "--format", "cassette", "-o", "c.jsonl").returncode == 0
    record(send(task("FAILED"), "hi"))
    Path("a2atap.toml").write_text('[assert]\ncassette = "c.jsonl"')
    check = "assert", 'every delegation has state == "completed"'
    assert [a2atap(*check, *flags).returncode for flags in ([], ["--db=a2atap.db"], ["--run=2"])] == [0, 1, 1]


@pytest.mark.parametrize("text", ['name = ["flights"]', 'redact = ["("]'])
def test_a_tap_gives_the_line_of_a_value_that_it_cannot_use(text):
    Path("a2atap.toml").write_text(f"\n{text}")
    assert "a2atap.toml:2: " in a2atap("record", "--", "true").stderr


def test_the_projects_rules_do_not_stand_in_for_one_that_was_not_stored():
    Path("a2atap.toml").write_text('redact = ["app.*e"]\n[record]\nignore-host = ["h"]')
    flags = "--redact=open sesame", "--cassette=c.jsonl"
    with scripted(DONE) as peer, Tap("record", *forward(peer=peer.url), *flags) as tap:
        call(tap.url, DONE)
    again = "replay", "c.jsonl", "--on-miss=record"
    assert "Pass that rule again" in a2atap(*again, "--", "true").stderr
    assert "Pass that rule again" not in a2atap(*again, flags[0], "--", "true").stderr


def test_a_file_that_was_not_named_overwrites_only_what_is_in_its_project():
    record(DONE)
    Path("repo/.git").mkdir(parents=True)
    Path("repo/app").mkdir()
    Path("repo/app/link.json").symlink_to("../../mine.json")
    for name in ("mine.json", "repo/old.json"):
        Path(name).write_text("mine")

    def lint(output, *flags):
        Path("repo/app/a2atap.toml").write_text(f'db = "../../a2atap.db"\n[lint]\noutput = ["{output}"]')
        return a2atap("lint", *flags, cwd="repo/app")

    for outside in ("../../mine.json", "link.json"):
        assert "a2atap.toml:3: output would overwrite" in lint(outside).stderr
    assert lint("link.json", "-o", "other.json").returncode == 0 and Path("mine.json").read_text() == "mine"
    for output, *flags in (["../old.json"], ["../../new.json"], ["link.json", "--config", "a2atap.toml"]):
        assert lint(output, *flags).returncode == 0 and json.loads(Path("repo/app", output).read_text())


@pytest.mark.parametrize("key", ["cassette", "ready-file"])
def test_a_taps_outputs_are_kept_in_the_project_too(key):
    Path("repo").mkdir()
    Path("mine").write_text("mine")
    Path("repo/a2atap.toml").write_text(f'[record]\n{key} = "../mine"')
    assert f"{key} would overwrite" in a2atap("record", "--", "true", cwd="repo").stderr
