import json
import os
import shutil
import ssl
import subprocess
from pathlib import Path

import certifi
import pytest

from a2atap.server.ca import CertificateAuthority
from a2atap.server.environment import for_proxy
from a2atap.server.runtimes import java, keystore
from support.cli import a2atap
from support.recordings import on_disk, rows
from support.sockets.network import private_tls
from support.sockets.scripted import scripted
from support.traffic import send, task

DONE = send(task("COMPLETED", "real"))
PASSWORD = "store-secret-1"
QUICKLY = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def run(tool, *words):
    if not shutil.which(tool):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this needs a JDK, 11 or later")
    command = [tool, *(f"-J{flag}" for flag in QUICKLY), *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def store_of_the_private_ca(path, kind):
    run("keytool", "-importcert", "-noprompt", "-file", "ca.pem", "-keystore", path, "-storetype", kind,
        "-storepass", PASSWORD)  # fmt: skip


def options():
    return for_proxy("http://me:proxy-secret@127.0.0.1:8700", CertificateAuthority.open().path)["JAVA_TOOL_OPTIONS"]


def test_both_clients_are_recorded_and_replayed_with_the_users_own_options_and_trust_store():
    tls, home = private_tls(), Path("it's my home").absolute()
    store_of_the_private_ca("my roots.p12", "PKCS12")
    run("javac", "-d", ".", Path(__file__).with_name("Ask.java"))
    store = "-Djavax.net.ssl.trustStore"
    own = f"""-Dgreeting='good day' "{store}=my roots.p12" {store}Password={PASSWORD}"""
    env = {"JAVA_TOOL_OPTIONS": own, "A2ATAP_HOME": str(home)}
    with scripted(DONE, DONE) as plain, scripted(DONE, DONE, tls=tls) as secure:
        program = ["java", *QUICKLY, f"{store}Password=changeit", "Ask"]
        command = ["--", *program, DONE.request_bytes.decode(), plain.url, secure.url]
        real = a2atap("record", "--cassette", "c.jsonl", "--proxy-auth", "me:proxy-secret", *command, env=env)
    assert real.stdout.splitlines() == ["good day", *[DONE.reply_bytes.decode()] * 4], real.stderr
    assert rows("delegations", "reply") == ["real"] * 4
    again = a2atap("replay", "c.jsonl", "--strict", *command, env=env)
    assert again.returncode == 0 and again.stdout.count('"real"') == 4, again.stderr
    written = on_disk() + b"".join(path.read_bytes() for path in home.rglob("*.*"))
    assert "Picked up" in real.stderr and PASSWORD not in real.stderr and PASSWORD.encode() not in written


def test_only_a_wrapped_java_gets_in_without_the_password():
    with scripted(DONE) as peer:
        curl = f'curl -s -o /dev/null -w "%{{http_code}}" -x "${{HTTP_PROXY##*@}}" {peer.url}'
        assert a2atap("record", "--proxy-auth", "me:proxy-secret", "--", "sh", "-c", curl).stdout == "407"


def test_the_store_has_the_usual_roots_those_added_to_java_and_the_taps(monkeypatch):
    private_tls()
    Path("jdk/lib/security").mkdir(parents=True)
    store_of_the_private_ca("jdk/lib/security/cacerts", "JKS")
    monkeypatch.setenv("JAVA_HOME", "jdk")
    store = options().rpartition("trustStore=")[2]
    listed = run("keytool", "-list", "-rfc", "-keystore", store, "-storepass", "any at all")
    usual = certifi.contents().partition("-----BEGIN CERTIFICATE-----")[2].partition("-----END")[0]
    for pem in (usual, Path("ca.pem").read_text(), CertificateAuthority.open().path.read_text()):
        assert "".join(pem.split()) in "".join(listed.split())
    assert Path("ca.pem").read_text() in java.roots_as_pem()


def test_setting_the_variables_twice_changes_nothing_and_shows_no_password(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xmx1g -Dhttps.proxyHost=other -Djavax.net.ssl.trustStore=missing.jks")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", first := options())
    assert first.startswith("-Xmx1g -Dhttp.proxyHost=127.0.0.1 ") and "other" not in first and "secret" not in first
    assert json.loads(a2atap("ca", "--json").stdout)["env"]["JAVA_TOOL_OPTIONS"] == first


@pytest.mark.parametrize("variable", ["JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"])
def test_the_variables_that_beat_ours_lose_their_proxy_and_trust_store(monkeypatch, variable):
    private_tls()
    certificate = ssl.PEM_cert_to_DER_cert(Path("ca.pem").read_text())
    Path("own.p12").write_bytes(keystore.trust_store([certificate]))
    monkeypatch.setenv(variable, "-Dhttp.nonProxyHosts=localhost -Xmx1g -Djavax.net.ssl.trustStore=own.p12")
    assert for_proxy("http://127.0.0.1:8700", CertificateAuthority.open().path)[variable] == "-Xmx1g"
    assert certificate in keystore.certificates_in(Path(options().rpartition("trustStore=")[2]).read_bytes(), None)


def test_a_store_is_read_back_and_anything_else_has_no_certificates():
    certificate = ssl.PEM_cert_to_DER_cert(CertificateAuthority.open().path.read_text())
    assert keystore.certificates_in(keystore.trust_store([certificate]), None) == [certificate]
    assert keystore.certificates_in(b"not a store", PASSWORD) == []
    assert keystore.certificates_in(keystore.trust_store([certificate])[:-100], None) == []
