import pytest
from typer.testing import CliRunner

from a2atap.cli.app import app
from a2atap.export import mermaid
from a2atap.util.errors import BadInput
from support.recordings import record
from support.traffic import send, task


def test_a_cassette_exports_as_its_run_does(trip, export):
    cassette = str(export("cassette"))
    assert export("mermaid").read_text() == export("mermaid", "--cassette", cassette).read_text()


def test_the_cassette_being_read_is_not_overwritten(trip, export):
    cassette = export("cassette").rename("out.har")
    before = cassette.read_bytes()
    with pytest.raises(BadInput, match="is the cassette being read"):
        export("har", "--cassette", str(cassette))
    assert cassette.read_bytes() == before


def test_otlp_text_is_refused_where_it_would_do_nothing(trip, export):
    with pytest.raises(BadInput, match="--otlp-text goes with --format otlp"):
        export("html", "--otlp-text")


def test_a_run_can_be_chosen(export):
    for text in ("first", "second"):
        record(send(task("COMPLETED"), text))
    for flags, expected in (((), ["second"]), (("--run", "1"), ["first"]), (("--run", "all"), ["first", "second"])):
        diagram = export("mermaid", *flags).read_text()
        assert [text for text in ("first", "second") if text in diagram] == expected


def test_a_diagram_too_long_for_mermaid_is_said_to_be(trip, monkeypatch):
    words = ["export", "--format", "mermaid", "-o", "trip.mmd"]
    assert CliRunner().invoke(app, words).stderr == "Wrote trip.mmd.\n"
    monkeypatch.setattr(mermaid, "MOST_DRAWN", 100)
    assert "at most 100 characters" in CliRunner().invoke(app, words).stderr
