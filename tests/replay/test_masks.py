import shlex
from dataclasses import replace

import pytest

from a2atap.replay.matching.masks import Masks, narrowest_mask
from a2atap.replay.matching.misses import Miss
from a2atap.util.errors import BadInput
from support.replaying import Client, said, timed
from support.traffic import message, send, task

ONE, TWO, THREE = (f"{digit * 8}-aaaa-4bbb-8ccc-{digit * 12}" for digit in "123")


def masking(masks, *messages, **options):
    steps = (send(task("COMPLETED", str(n), id=f"t{n}"), each) for n, each in enumerate(messages, start=1))
    return client_for(masks, *steps, **options)


def client_for(masks, *steps, **options):
    cassette = timed(*steps)
    return Client(replace(cassette, setup=replace(cassette.setup, masks=tuple(masks))), **options)


@pytest.mark.parametrize(
    "masks, one, other",
    [
        ("uuid", f"call_{ONE}.", f"call_{TWO.upper()}."),
        ("date", "report_2026-05-11.csv", "report_2027-01-02.csv"),
        ("date", "Today is Monday, May 11, 2026.", "Today is Tuesday, June 2nd, 2026."),
        ("date", "on 05/11/2026 or 3.12.2026", "on 12/31/2026 or 30.1.2027"),
        ("time", "at 2026-05-11T09:00:00Z.", "at 2026-06-01 23:59:59.123456+02:00."),
        ("time", "at 9:05, 20260511T090000Z", "at 11:30:12 PM, 20260612T100000Z"),
        ("date time", "2026-05-11T09:00:00Z on 2026-05-11", "2026-05-12T10:00:00Z on 2026-05-13"),
        (r"\d+ uuid", f"{ONE} 5", "abcdefab-aaaa-4bbb-8ccc-abcdefabcdef 66"),
    ],
)
def test_a_mask_makes_equal(masks, one, other):
    for ordered in (masks.split(), masks.split()[::-1]):
        assert Masks(ordered).apply(one) == Masks(ordered).apply(other)


@pytest.mark.parametrize(
    "masks, one, other",
    [
        ("uuid", f"ref {ONE}", "ref "),
        ("uuid", f"ref {ONE}", "ref ⟨uuid⟩"),
        ("uuid date", f"ref {ONE}", "ref 2026-05-11"),
        ("date", "2026-05-11T09:00:00Z", "2026-05-11T10:00:00Z"),
        ("date", "part 1234-56-78", "part 1234-56-79"),
        ("time", "2026-05-11", "2026-05-12"),
        ("time", "10:00-11:00", "10:00"),
        ("time", "http://10.0.0.1:22", "http://10.0.0.2:23"),
        (r"(?<=id=)\d*", "id=5", "id="),
    ],
)
def test_a_mask_leaves_different(masks, one, other):
    assert Masks(masks.split()).apply(one) != Masks(masks.split()).apply(other)


@pytest.mark.parametrize(
    "value, cause", [("(", "valid regular"), ("", "empty string"), (r"\d*", "empty string"), (r"\b", "empty string")]
)
def test_a_bad_mask_is_refused(value, cause):
    with pytest.raises(BadInput, match=f"--mask .*{cause}"):
        Masks([value])


def test_a_slow_pattern_is_a_miss_that_names_it():
    miss = masking(["(a|aa)+$"], "hi").send("a" * 60 + "!")
    assert "--mask (a|aa)+$ took too long" in str(miss)


@pytest.mark.parametrize(
    "one, other, masks",
    [
        ("on 2026-05-11", "on 2026-05-12", ["date"]),
        ("2026-05-11T09:00:00Z", "2026-05-12T09:00:00Z", ["date"]),
        ("2026-05-11T09:00:00Z", "2026-05-12T09:00:01Z", ["time"]),
        (f"{ONE} on 2026-05-11 at 10:00", f"{TWO} on 2026-05-12 at 10:00", ["uuid", "date"]),
        ("2 of order (17)", "2 of order (180)", [r"order \(\d+"]),
        ("2026-05-11 run #00ab12", "2026-05-12 run #ffee01", ["date", "run #[0-9a-f]{6}"]),
        ("took 1.5s", "took 2.25s", [r"took \d+\.\d+"]),
        ("Lisbon on 2026-05-11", "Porto on 2026-05-12", None),
        ("on 2026-05-11", "on ", None),
        ("facade", "decade", None),
    ],
)
def test_the_narrowest_mask(one, other, masks):
    assert narrowest_mask([(one, other)]) == masks


def test_the_advice_of_a_miss_makes_it_match():
    recorded = message("Lisbon on 2026-05-11, try 1", metadata={"run": ONE, "host": "ant", "n": 1})
    live = {"text": "Lisbon on 2026-05-12, try 2", "metadata": {"run": TWO, "host": "bee", "n": 1}}
    advice = shlex.split(str(masking([], recorded).send(**live)).partition("add: ")[2])
    assert advice == ["--mask", "uuid", "--mask", "date", "--mask", r"try \d+", "--ignore", "$.message.metadata.host"]
    assert said(masking(advice[1:6:2], recorded, ignore=advice[-1:]).send(**live)) == "1"


def test_masks_reach_data_and_its_keys_and_lose_no_member():
    def prices(*pairs):
        return [{"data": {"by_day": dict(pairs)}}]

    client = masking(["date"], message("", parts=prices(("2026-05-11", 1), ("2026-05-12", 2))))
    assert said(client.send(parts=prices(("2026-06-01", 1), ("2026-06-02", 2)))) == "1"
    assert said(client.send(parts=prices(("2026-06-01", 9), ("2026-06-02", 2)))) == "miss"


def test_the_exactly_equal_recording_is_served_without_a_warning():
    client = masking(["date"], "on 2026-05-11", "on 2026-05-12", strict=True)
    assert [said(client.send(f"on 2026-05-{day}")) for day in (12, 11, 11)] == ["2", "1", "miss"]
    assert client.replayer.warnings == []


def test_otherwise_the_nearest_or_the_next_is_served_with_a_warning():
    client = masking(["<.*>"], "<Lisbon airport>", "<Porto airport>")
    assert said(client.send("<Porto harbour>")) == "2"
    [warning] = client.replayer.warnings
    assert "only in what --mask leaves out" in warning


@pytest.mark.parametrize("strict", [False, True])
def test_a_conversation_keeps_its_order_when_yesterdays_tomorrow_is_today(strict):
    client = masking(["date"], *(message(f"on 2026-05-{day}", contextId="c1") for day in (11, 12)), strict=strict)
    assert [said(client.send(f"on 2026-05-{day}", contextId="x")) for day in (12, 13)] == ["1", "2"]


def test_tasks_of_the_cassette_are_told_apart_under_the_uuid_mask():
    steps = [send(task("COMPLETED", id=each), text) for each, text in ((ONE, "a"), (TWO, "b"))]
    client = client_for(["uuid"], *steps, send(task("COMPLETED", "ok", id=THREE), message("c", referenceTaskIds=[ONE])))
    client.send("a"), client.send("b")
    assert isinstance(client.send("c", referenceTaskIds=[TWO]), Miss)
    assert said(client.send("c", referenceTaskIds=[ONE])) == "ok"
