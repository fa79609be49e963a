import ssl

import pytest
import trustme

from support.cli import a2atap
from support.recordings import on_disk
from support.sockets.scripted import scripted
from support.traffic import card, fetch_card, send, task
from support.waiting import free_port


def test_an_untrusted_certificate_is_told_apart_from_an_agent_that_is_down():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with scripted(tls=context) as peer:
        untrusted = a2atap("send", peer.url, "hello")
    assert untrusted.returncode == 3 and "--upstream-ca FILE" in untrusted.stderr
    down = a2atap("send", f"https://127.0.0.1:{free_port()}", "hello")
    assert down.returncode == 3 and "Check that the agent is running" in down.stderr


@pytest.mark.parametrize(
    ("header", "secret", "is_hidden"),
    [
        ("X-Api-Key: s3cr3t", "s3cr3t", True),
        ("Authorization: Bearer sk-test", "sk-test", True),
        ("Authorization: Basic bWU6cHcxMg==", "pw12", True),
        ("Cookie: id=k9x2", "k9x2", True),
        ("X-Api-Key: sesame", "sesame", False),
        ("Authorization: Bearer 4711", "4711", False),
    ],
)
def test_a_short_credential_that_the_peer_repeats_is_hidden_or_warned_of(header, secret, is_hidden):
    with scripted(fetch_card(card()), send(task("COMPLETED", f"so {secret} it is"))) as peer:
        done = a2atap("send", peer.url, "hi", "--header", header, "--db", "a2atap.db")
    assert (f"so {secret} it is" not in done.stdout, f"so {secret}".encode() not in on_disk()) == (is_hidden, is_hidden)
    assert ("too short" in done.stderr) is not is_hidden and b" it is" in on_disk()
