import ssl

import pytest
import trustme

from a2atap.util.errors import BadInput
from a2atap.util.tls import checked_ca_file, checked_client_cert, pem_bundle, tls_context


def saved(pem, path):
    pem.write_to_path(path)
    return path


def test_the_variable_replaces_the_roots_and_the_flag_adds_to_them(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(saved(trustme.CA().cert_pem, tmp_path / "variable.pem")))
    flag = saved(trustme.CA().cert_pem, tmp_path / "flag.pem")
    assert len(tls_context(None, None).get_ca_certs()) == 1
    assert len(tls_context(flag, None).get_ca_certs()) == 2
    assert len(tls_context(flag, None, with_system_roots=True).get_ca_certs()) > 50


def test_only_insecure_turns_the_checks_off():
    strict, insecure = tls_context(None, None), tls_context(None, None, insecure=True)
    assert (strict.verify_mode, strict.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert (insecure.verify_mode, insecure.check_hostname) == (ssl.CERT_NONE, False)


def test_a_bundle_has_each_certificate_once_and_no_key(tmp_path):
    authority = trustme.CA()
    leaf = saved(authority.issue_cert("localhost").private_key_and_cert_chain_pem, tmp_path / "leaf.pem")
    saved(authority.cert_pem, tmp_path / "0123abcd.0")
    bundle = pem_bundle([leaf, tmp_path, saved(authority.cert_pem, tmp_path / "ca.pem"), tmp_path / "absent", None])
    assert (bundle.count("BEGIN CERTIFICATE"), "KEY-----" in bundle) == (2, False)


@pytest.mark.parametrize(
    "use, complaint",
    [
        (checked_ca_file, "--upstream-ca .*: it has no certificate"),
        (lambda path: tls_context(path, None), "--upstream-ca .*: it has no certificate"),
        (checked_client_cert, "--client-cert .*: it must hold a certificate and its unencrypted key"),
        (lambda path: tls_context(None, path), "--client-cert .*: it must hold a certificate and its unencrypted key"),
    ],
)
def test_an_unusable_file_is_refused_by_the_name_of_its_flag(tmp_path, use, complaint):
    with pytest.raises(BadInput, match=complaint):
        use(saved(trustme.CA().private_key_pem, tmp_path / "key.pem"))
