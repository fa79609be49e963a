import ssl

import trustme

from support.cli import a2atap
from support.scripted import scripted
from support.waiting import free_port


def test_an_untrusted_certificate_is_told_apart_from_an_agent_that_is_down():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with scripted(tls=context) as peer:
        untrusted = a2atap("send", peer.url, "hello")
    assert untrusted.returncode == 3 and "--upstream-ca FILE" in untrusted.stderr
    down = a2atap("send", f"https://127.0.0.1:{free_port()}", "hello")
    assert down.returncode == 3 and "Check that the agent is running" in down.stderr
