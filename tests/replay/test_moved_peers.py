"""A cassette's peers at other addresses: another spelling of loopback, or `replay --name`."""

from pathlib import Path

import pytest

from a2atap.cassette.moving import find_moves, moved
from a2atap.model.cassettes import Cassette
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Exchange, Frame, Peer, RecordedResponse, Request
from a2atap.replay.matching.loopback import LoopbackAliases
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin
from support.cli import Tap
from support.recordings import rows
from support.sockets.network import ask, through
from support.sockets.scripted import scripted
from support.traffic import CARD_PATH, Step, card, encode, fetch_card, send, task

DONE, CARD, PAGE = send(task("COMPLETED", "ready")), fetch_card(card()), Step(None, [b"a page"], path="/page")


def called(peer, url):
    return Exchange(peer, 0, Request("POST", url))


def card_of(peer, url, body):
    return Exchange(peer, 0, Request("GET", url + CARD_PATH), RecordedResponse(0, 200, (), [Frame(0, encode(body))]))


def cassette_of(**urls):
    exchanges = [card_of(name, url, card(f"{url}/rpc")) for name, url in urls.items()]
    return Cassette("c.jsonl", RunConfig("record", tuple(Peer(*each) for each in urls.items())), 0, exchanges)


@pytest.mark.parametrize(
    "recorded, live, expected",
    [
        ({"127.0.0.1:9/": "a"}, "localhost:9/", "127.0.0.1"),
        ({"localhost:9/": "a"}, "[::1]:9/", "localhost"),
        ({"localhost:9/card": "a", "127.0.0.1:9/": "a"}, "127.0.0.1:9/card", "localhost"),
        ({"localhost:9/": "a", "127.0.0.1:9/": "a"}, "127.0.0.1:9/", "127.0.0.1"),
        ({"127.0.0.1:9/": "a"}, "localhost:8/", "localhost"),
        ({"127.0.0.1:9/": "a"}, "127.0.0.2:9/", "127.0.0.2"),
        ({"127.0.0.1:9/": "a"}, "shop.localhost:9/", "shop.localhost"),
        ({"127.0.0.1:9/a": "a", "[::1]:9/b": "b"}, "localhost:9/a", "localhost"),
        ({"127.0.0.1:9/a": "a", "[::1]:9/b": "b"}, "[::1]:9/a", "::1"),
    ],
)
def test_loopback_hosts_are_interchangeable_unless_they_had_different_peers(recorded, live, expected):
    aliases = LoopbackAliases([called(peer, f"http://{url}") for url, peer in recorded.items()], [])
    assert aliases.recorded_origin(Origin.of(f"http://{live}"), live[live.index("/") :]).host == expected


def test_an_address_on_another_peers_card_is_no_alias():
    aliases = LoopbackAliases([called("a", "http://127.0.0.1:9/")], [("b", card("http://[::1]:9/"))])
    assert aliases.recorded_origin(Origin("http", "::1", 9), "/").host == "::1"


@pytest.mark.parametrize(
    "name, url, message",
    [
        ("shoq", "http://new", "Did you mean shop"),
        ("Stationer", "http://new", "is the name on the cards of shop, bank"),
        ("shop", "http://localhost:2", "would put shop where bank is"),
    ],
)
def test_a_name_that_cannot_be_followed(name, url, message):
    with pytest.raises(BadInput, match=message):
        find_moves(cassette_of(shop="http://127.0.0.1:1", bank="http://127.0.0.1:2"), [Peer(name, url)])


@pytest.mark.parametrize("name", ["shop", "Stationer", "named-since"])
def test_repeating_a_recorded_address_moves_nothing(name):
    assert find_moves(cassette_of(shop="http://h/x"), [Peer(name, "http://h:80/x/")]) == []


def test_a_peer_moves_with_its_path_and_its_card_and_leaves_its_neighbour():
    before = cassette_of(shop="http://h/x", bank="http://h/y")
    after = moved(before, find_moves(before, [Peer("shop", "http://old"), Peer("shop", "https://new/agents/z")]))
    assert after.exchanges == [
        card_of("shop", "https://new/agents/z", card("https://new/agents/z/rpc")),
        before.exchanges[1],
    ]


def test_a_replay_at_other_addresses():
    with scripted(CARD, DONE, PAGE) as peer:
        flags = ["--capture", "http", "--cassette", "c.jsonl", "--name", "idle=http://127.0.0.1:1"]
        with Tap("record", *flags) as tap, through(tap) as client:
            for step in (CARD, DONE, PAGE):
                ask(client, peer.url, step)
    with Tap("replay", "c.jsonl", "--strict", *flags[-2:]) as tap, through(tap) as client:
        replies = [ask(client, peer.url.replace("127.0.0.1", "localhost"), each).text for each in (CARD, DONE, PAGE)]
    assert tap.code == 0 and "ready" in replies[1] and replies[2] == "a page"

    more = send(task("COMPLETED", "more", id="t2"), "again")
    with scripted(more) as new:
        with Tap("replay", "c.jsonl", f"--name=Stationer={new.url}", "--on-miss=record") as tap, through(tap) as client:
            assert ask(client, new.url, CARD).json()["supportedInterfaces"][0]["url"] == f"{new.url}/"
            assert "ready" in ask(client, new.url, DONE).text and "more" in ask(client, new.url, more).text
    assert set(rows("delegations", "peer")) == {peer.url.removeprefix("http://")} and len(new.received) == 1
    added = Path("c.jsonl").read_text()
    assert "again" in added and new.url not in added

    with Tap("replay", "c.jsonl") as tap, through(tap) as client:
        assert "more" in ask(client, peer.url, more).text
        ask(client, peer.url, send(task("COMPLETED"), "something else"))
    assert f"miss: SendMessage to Stationer ({peer.url.removeprefix('http://')})" in tap.log
