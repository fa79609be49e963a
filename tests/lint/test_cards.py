import base64
import json
import os
import subprocess
from pathlib import Path

import jwt
import pytest
import rfc8785
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from google.protobuf.json_format import MessageToDict, ParseDict

from a2atap.protocol.cards.signatures import Key, standing, verify
from support.cli import a2atap, in_process
from support.recordings import on_disk, record, rows
from support.sockets import sdks
from support.sockets.scripted import scripted
from support.traffic import Step, card, encode, fetch_card, send, task
from support.waiting import free_port

URL = "https://paper.example/a2a"
URI = "https://ext.example/limits/v1"
KEYS = {
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "RS256": rsa.generate_private_key(65537, 2048),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}
SCHEMES = {"securitySchemes": {"b": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}}}
MODEL = """
from pydantic import BaseModel

class Limits(BaseModel):
    "How much may be ordered."
    most: int
"""


def jwk(alg="ES256", kid="k1"):
    return jwt.get_algorithm_by_name(alg).to_jwk(KEYS[alg].public_key(), as_dict=True) | {"kid": kid}


def pem(key):
    plain = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*plain).decode()


def signed(body, alg="ES256", payload=None, key=None, **header):
    token = jwt.PyJWS().encode(
        rfc8785.dumps(payload or body), key or KEYS[alg], alg, {"kid": "k1", "typ": "JOSE", **header}
    )
    protected, _, signature = token.split(".")
    return body | {"signatures": [{"protected": protected, "signature": signature}]}


def review(body, *flags, keys=None):
    Path("card.json").write_text(json.dumps(body))
    Path("keys.json").write_text(json.dumps({"keys": keys}))
    done = in_process("card", "card.json", "--json", *flags, *["--jwks", "keys.json"] * bool(keys))
    [found] = json.loads(done.stdout)
    return done.returncode, found["signature"], {each["rule"] for each in found["findings"]} - {"security/no-provider"}


@pytest.mark.parametrize("alg", KEYS)
def test_the_specs_canonical_form_keeps_required_and_explicit_defaults(alg):
    payload = card(URL, skills=[], capabilities={"streaming": False})
    body = signed(payload | {"capabilities": {"streaming": False, "extensions": []}}, alg, payload)
    assert standing(verify(body, [Key(jwk(alg))])) == "valid"
    assert standing(verify(body | {"name": "Forger"}, [Key(jwk(alg))])) == "invalid"
    assert standing(verify(body)) == "unverified"


def with_extension(**fields):
    return card(URL, capabilities={"extensions": [{"uri": URI, **fields}]})


@pytest.mark.parametrize(
    "served, payload",
    [
        (with_extension(params={}, required=False, description=""), with_extension(params={})),
        (with_extension(params={}, required=False), with_extension()),
        (with_extension(params=None), with_extension()),
        (with_extension(params={"a": "", "b": {}}, required=False), with_extension(params={"a": "", "b": {}})),
        (card(URL, description=None, skills=None), card(URL, description="", skills=[])),
    ],
)
def test_an_empty_struct_may_be_signed_and_so_may_a_required_default_that_is_not_served(served, payload):
    body = signed(served, payload=payload)
    forged = body | with_extension(params={"limit": 0})
    assert [standing(verify(each, [Key(jwk())])) for each in (body, forged)] == ["valid", "invalid"]


def test_a_large_integer_is_signed_as_the_double_that_it_rounds_to():
    body = signed(with_extension(params={"id": 2**53 + 1}), payload=with_extension(params={"id": float(2**53)}))
    forgeries = [body | with_extension(params={"id": number}) for number in (2**54, 10**400)]
    assert [standing(verify(each, [Key(jwk())])) for each in (body, *forgeries)] == ["valid", "invalid", "invalid"]


EMPTIES = {
    "extensions": [{"uri": URI, "params": {}, "required": False}, {"uri": f"{URL}v1", "params": {"a": [], "b": 0}}]
}


def test_what_the_python_sdk_signs():
    body = card(URL, description="café", capabilities=EMPTIES, **SCHEMES, securityRequirements=[{"schemes": {"b": {}}}])
    signer = create_agent_card_signer(KEYS["ES256"], {"alg": "ES256", "kid": "k1", "typ": "JOSE"})
    body = MessageToDict(signer(ParseDict(body, AgentCard())))
    assert review(body, keys=[jwk()]) == (0, "valid", {"security/unsigned-fields", "extension/no-manifest"})


def test_what_the_python_0_3_sdk_signs():
    body = card(supportedInterfaces=None, description="café", capabilities=EMPTIES) | {
        "url": URL,
        "securitySchemes": {"b": {"type": "http", "scheme": "bearer"}},
    }
    script = """if True:
        import sys
        from a2a.types import AgentCard
        from a2a.utils.signing import create_agent_card_signer as signer
        card = signer(sys.argv[2], {"alg": "ES256", "kid": "k1"})(AgentCard.model_validate_json(sys.argv[1]))
        print(card.model_dump_json(exclude_none=True))
    """
    done = subprocess.run(
        [sdks.program("py03", "agent")[0], "-c", script, json.dumps(body), pem(KEYS["ES256"])],
        capture_output=True,
        text=True,
    )
    assert review(json.loads(done.stdout), keys=[jwk()]) == (0, "valid", {"extension/no-manifest"})


def test_what_the_javascript_sdk_signs():
    script = """
        import { createPrivateKey } from "node:crypto";
        import { AgentCard, generateAgentCardSignature } from "@a2a-js/sdk";
        const key = createPrivateKey(process.env.KEY);
        const sign = generateAgentCardSignature(key, { alg: "ES256", kid: "k1", typ: "JOSE" });
        console.log(JSON.stringify(await sign(AgentCard.fromJSON(JSON.parse(process.env.CARD)))));
    """
    variables = os.environ | {"KEY": pem(KEYS["ES256"]), "CARD": json.dumps(card(URL, capabilities=EMPTIES, **SCHEMES))}
    command = [sdks.program("js", "agent")[0], "--input-type=module", "-e", script]
    done = subprocess.run(command, cwd=sdks.PEERS, env=variables, capture_output=True, text=True)
    assert review(json.loads(done.stdout), keys=[jwk()]) == (
        0,
        "valid",
        {"card/internal-scheme", "security/unsigned-fields", "extension/no-manifest"},
    )


@pytest.mark.parametrize(
    "body, keys, expected",
    [
        (signed(card(URL)), [jwk("RS256", "k0"), jwk()], (0, "valid", set())),
        (signed(card(URL)), None, (0, "unverified", {"security/signature-unchecked"})),
        (signed(card(URL)) | card("https://evil.example"), [jwk()], (1, "invalid", {"security/signature-invalid"})),
        (
            signed(card(URL)),
            [jwk(kid="k2")],
            (1, "unverified", {"security/signature-invalid", "security/signature-unchecked"}),
        ),
        (card(URL), [jwk()], (1, "none", {"security/signature-invalid", "security/unsigned"})),
        (
            signed(card(URL), "HS256", key=base64.b64decode(jwk()["x"] + "=", "-_")),
            [jwk()],
            (1, "invalid", {"security/signature-invalid"}),
        ),
    ],
)
def test_only_a_signature_that_a_given_key_bears_out_is_valid(body, keys, expected):
    assert review(body, keys=keys) == expected


FLOW = {"flows": {"clientCredentials": {"tokenUrl": "https://login.example", "scopes": {"a": "b"}}}}
EVIL_FLOW = {"flows": {"clientCredentials": {"tokenUrl": "https://evil.example", "scopes": {"a": "b"}}}}
REQUIRED = [{"schemes": {"o": {"list": ["a"]}}}]


@pytest.mark.parametrize(
    "forgery, standing_, unsigned",
    [
        ({}, "valid", ()),
        ({"url": URL, "preferredTransport": "JSONRPC"}, "valid", ()),
        ({"url": "https://evil.example"}, "invalid", ()),
        (
            {
                "securitySchemes": {
                    "o": {"oauth2SecurityScheme": EVIL_FLOW, "scheme": {"$case": "oauth2SecurityScheme", "value": FLOW}}
                }
            },
            "invalid",
            (),
        ),
        (
            {"securitySchemes": {"o": {"oauth2SecurityScheme": FLOW, "type": "oauth2", **EVIL_FLOW}}},
            "valid",
            ("securitySchemes",),
        ),
        ({"securityRequirements": [{}, *REQUIRED]}, "valid", ("securityRequirements",)),
        ({"url": URL, "security": [{"o": ["a"]}]}, "valid", ()),
        ({"url": URL, "security": [{"o": ["admin"]}]}, "valid", ("securityRequirements",)),
        ({"x-payment": {"iban": "NL00"}, "x-nothing": ""}, "valid", ('"iban"', '"x-payment"')),
    ],
)
def test_what_the_sdks_forms_would_let_a_forger_add_is_refused_or_pointed_out(forgery, standing_, unsigned):
    body = signed(card(URL, securitySchemes={"o": {"oauth2SecurityScheme": FLOW}}, securityRequirements=REQUIRED))
    verdicts = verify(body | forgery, [Key(jwk())])
    assert (standing(verdicts), verdicts[0].unsigned) == (standing_, unsigned)


def test_a_jku_is_fetched_only_when_asked_and_proves_no_identity():
    with scripted(Step(None, [encode({"keys": [jwk()]})])) as host:
        body = signed(card(URL), jku=f"{host.url}/keys")
        assert review(body)[1] == "unverified" and host.received == []
        done = in_process("card", "card.json", "--fetch")
    assert done.returncode == 0 and "security/own-key" in done.stdout and "proves no identity" in done.stdout
    assert "unverified" in done.stdout and len(host.received) == 1


def test_lint_checks_recorded_cards_against_keys():
    record(fetch_card(signed(card(URL)) | {"name": "Forger"}))
    Path("keys.json").write_text(json.dumps(jwk()))
    assert [a2atap("lint", *flags).returncode for flags in ((), ("--jwks", "keys.json"))] == [0, 1]
    assert rows("cards", "signature") == ["unverified"]


@pytest.mark.parametrize(
    "step, said",
    [
        (send(task("COMPLETED", "x")), "--jwks verified nothing"),
        (fetch_card(signed(card(URL, documentationUrl=f"{URL}?key=start"))), "check it with `a2atap card URL`"),
    ],
)
def test_lint_does_not_pass_what_the_keys_could_not_verify(step, said):
    record(step)
    Path("keys.json").write_text(json.dumps(jwk()))
    done = a2atap("lint", "--jwks", "keys.json")
    assert done.returncode == 1 and said in " ".join((done.stdout + done.stderr).split())


def extended(uri=URI, **params):
    return card(URL, capabilities={"extensions": [{"uri": uri, "params": params}]})


def test_params_are_checked_against_a_generated_manifest():
    Path("limits.py").write_text(MODEL)
    assert a2atap("manifest", "generate", "limits:Limits", "--uri", URI, "--manifest-dir", "m").returncode == 0
    manifest = json.loads(Path("m/ext.example/limits/v1/manifest.json").read_text())
    assert manifest["extension"] == {
        "uri": URI,
        "name": "Limits",
        "version": "1.0.0",
        "description": "How much may be ordered.",
    }
    assert review(extended(most=3), "--manifest-dir", "m") == (0, "none", {"security/unsigned"})
    assert review(extended(most="3"), "--manifest-dir", "m") == (1, "none", {"security/unsigned", "extension/params"})
    Path("inner").mkdir()
    climbing = extended("https://../m/ext.example/limits/v1", most="3")
    assert review(climbing, "--manifest-dir", "inner")[2] == {"security/unsigned", "extension/no-manifest"}


def test_a_manifest_is_fetched_only_when_asked_and_its_references_never():
    manifest = {"agent_card_payload_schema": {"$ref": "ORIGIN/more.json"}}
    with scripted(Step(None, [encode(manifest)])) as host:
        assert "extension/no-manifest" in review(extended(f"{host.url}/x"))[2] and host.received == []
        assert "extension/bad-manifest" in review(extended(f"{host.url}/x"), "--fetch")[2]
    assert [each.path for each in host.received] == ["/x/manifest.json"]


@pytest.mark.parametrize(
    "schema", [{"properties": {"a": {"pattern": "^(a+)+$"}}}, {"$ref": "#/x", "x": {"type": "nope"}}]
)
def test_a_schema_that_hangs_or_breaks_is_a_bad_manifest(schema, monkeypatch):
    monkeypatch.setattr("a2atap.lint.manifests._TIMEOUT_SECONDS", 0.2)
    (folder := Path("ext.example/limits/v1")).mkdir(parents=True)
    (folder / "manifest.json").write_text(json.dumps({"agent_card_payload_schema": schema}))
    assert "extension/bad-manifest" in review(extended(a="a" * 50 + "!"), "--manifest-dir", ".")[2]


def test_several_hosts_at_once():
    missing = Step(None, [b"no"], status=404)
    with (
        scripted(fetch_card(card())) as one,
        scripted(missing, fetch_card(card())) as old,
        scripted(missing, missing) as none,
    ):
        done = in_process("card", one.url.removeprefix("http://"), old.url, none.url, f"127.0.0.1:{free_port()}")
    assert done.returncode == 1 and "2 of 4 have a card" in done.stdout and done.stdout.count("card/legacy-path") == 1
    assert in_process("card", f"127.0.0.1:{free_port()}").returncode == 3


def test_a_cards_text_stays_text_and_its_secrets_stay_out_of_reports():
    body = card("http://0.0.0.0/a2a?api_key=sekrit-12345", name="\x1b[2J[/bold]")
    with scripted(fetch_card(body)) as peer:
        done = in_process("card", f"{peer.url}?token=other-sekrit", "-o", "r.md", "-o", "r.sarif", "-o", "r.json")
    assert done.returncode == 1 and "\x1b" not in done.stdout and "[/bold]" in done.stdout
    assert b"sekrit" not in on_disk() + done.stdout.encode()


@pytest.mark.parametrize(
    "text, said", [('{"name": "x",\n}', "card.json:2:1"), ("[]", "no card"), (None, "cannot read")]
)
def test_a_file_that_is_no_card(text, said):
    if text:
        Path("card.json").write_text(text)
    done = in_process("card", "card.json")
    assert done.returncode == 2 and said in done.stderr
