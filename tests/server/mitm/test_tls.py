import contextlib
import ssl

import pytest
import trustme

from support.cli import Tap, a2atap, forward
from support.recordings import rows
from support.sockets.scripted import begin, scripted
from support.traffic import send, task

STEP = send(task("COMPLETED", "x"))


@pytest.fixture
def authority():
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path("client.pem")
    return authority


def through_tap(authority, *flags, name="127.0.0.1", mutual=False):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    if mutual:
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    with (
        scripted(STEP, tls=context) as peer,
        Tap("record", *forward(peer=peer.url), *flags) as tap,
        contextlib.suppress(ConnectionError),
    ):
        begin(tap.url, STEP).read()
    [ended] = rows("calls", "ended")
    assert bool(peer.received) == (ended == "ok")
    return ended, tap.log


@pytest.mark.parametrize("flags", [["--upstream-ca", "ca.pem"], ["--insecure"]])
def test_a_private_authority_by_choice(authority, flags):
    assert through_tap(authority, *flags)[0] == "ok"


@pytest.mark.parametrize("flags, name", [([], "127.0.0.1"), (["--upstream-ca", "ca.pem"], "another.example")])
def test_an_untrusted_certificate_is_refused_with_the_cure(authority, flags, name):
    ended, log = through_tap(authority, *flags, name=name)
    assert ended == "unreachable" and "--upstream-ca" in log


def test_mutual_tls(authority):
    assert through_tap(authority, "--upstream-ca", "ca.pem", "--client-cert", "client.pem", mutual=True)[0] == "ok"


def test_a_peer_that_wants_a_client_certificate_does_not_leave_the_client_hanging(authority):
    ended, log = through_tap(authority, "--upstream-ca", "ca.pem", mutual=True)
    assert ended == "peer-closed" and "--client-cert" in log


@pytest.mark.parametrize("flag, file", [("--upstream-ca", "absent.pem"), ("--client-cert", "ca.pem")])
def test_an_unusable_file_is_named_at_the_start(authority, flag, file):
    done = a2atap("record", *forward(peer="https://127.0.0.1:1"), flag, file)
    assert done.returncode == 2 and f"{flag} {file}" in done.stderr
