"""A peer that has only an address goes by the name on its card."""

from pathlib import Path

import pytest

from a2atap.viewmodel.peer_labels import PeerLabels
from support.cli import Tap, a2atap
from support.sockets.network import ask, through
from support.sockets.scripted import scripted
from support.traffic import card, fetch_card, send, task


@pytest.mark.parametrize(
    "agents, expected",
    [
        ({"h:1": "Flights", "h:2/x": "Hotels"}, ["Flights", "Hotels"]),
        ({"h:1": "Flights", "h:2": "Flights "}, ["Flights (h:1)", "Flights (h:2)"]),
        ({"shop": "Flights", "h:1": "shop"}, ["shop", "shop (h:1)"]),
        ({"h:1": "client", "h:2": "h:3", "h:3": " "}, ["client (h:1)", "h:3 (h:2)", "h:3"]),
        ({"h:1": "x" * 40 + "a", "h:2": "x" * 40 + "b"}, [f"{'x' * 31}… (h:1)", f"{'x' * 31}… (h:2)"]),
    ],
)
def test_no_two_peers_get_one_label(agents, expected):
    assert [*map(PeerLabels(agents, agents).short, agents)] == expected


def test_every_view_leads_with_the_cards_name_and_keeps_it_text():
    steps = fetch_card(card(name="Sta\x1b[2J\ntioner")), send(task("COMPLETED", "ready"))
    with scripted(*steps) as peer, Tap("record") as tap, through(tap) as client:
        for step in steps:
            ask(client, peer.url, step)
    address, label = peer.url.removeprefix("http://"), PeerLabels({"h:1": "Sta\x1b[2J\ntioner"}).short("h:1")
    a2atap("export", "--format", "mermaid", "-o", "run.mmd")
    shown, diagram = a2atap("show").stdout, Path("run.mmd").read_text()
    assert "\x1b" not in tap.log + shown + diagram
    assert f"{label}  is at {address}" in tap.log and f'{label}  → "hi"' in tap.log
    assert f'd1  {label}  "hi"' in shown and f"{label} ({address})" in shown
    assert "participant p1 as Sta" in diagram and address.partition(":")[2] in diagram
    mistaken = a2atap("assert", r'exactly 1 delegation where peer == "Sta\u001b[2J\ntioner"')
    assert mistaken.returncode and "write agent == " in mistaken.stdout + mistaken.stderr
