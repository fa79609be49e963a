from a2atap.export import mermaid
from support.cli import a2atap
from support.recordings import record
from support.traffic import send, task


def test_a_cassette_exports_as_its_run_does(trip, export):
    cassette = str(export("cassette"))
    assert export("mermaid").read_text() == export("mermaid", "--cassette", cassette).read_text()


def test_the_cassette_being_read_is_not_overwritten(trip, export):
    cassette = export("cassette").rename("out.har")
    before = cassette.read_bytes()
    done = a2atap("export", "--format", "har", "-o", cassette.resolve(), "--cassette", cassette)
    assert done.returncode == 2 and "is the cassette being read" in done.stderr
    assert cassette.read_bytes() == before


def test_otlp_text_is_refused_where_it_would_do_nothing(trip):
    done = a2atap("export", "--format", "html", "-o", "out.html", "--otlp-text")
    assert done.returncode == 2 and "--otlp-text goes with --format otlp" in done.stderr


def test_a_run_can_be_chosen(export):
    for text in ("first", "second"):
        record(send(task("COMPLETED"), text))
    for flags, expected in (((), ["second"]), (("--run", "1"), ["first"]), (("--run", "all"), ["first", "second"])):
        diagram = export("mermaid", *flags).read_text()
        assert [text for text in ("first", "second") if text in diagram] == expected


def test_a_diagram_too_long_for_mermaid_is_said_to_be(trip, monkeypatch):
    words = ["export", "--format", "mermaid", "-o", "trip.mmd"]
    assert a2atap(*words).stderr == "Wrote trip.mmd.\n"
    monkeypatch.setattr(mermaid, "MOST_DRAWN", 100)
    assert "at most 100 characters" in a2atap(*words).stderr
