"""Cases for the rules about a card's security, and about the versions of extensions."""

import base64
import json

from lint.cases.steps import DONE, EXTENSION, FAR, NEEDS_A_TOKEN, call, can, extension, served

from support.linting import at
from support.traffic import JSON, bearer, card, fetch_card, send

NEXT_VERSION = EXTENSION.replace("v1", "v2")


def with_scheme(**scheme):
    return served(securitySchemes={"login": scheme})


def with_flow(url):
    return with_scheme(oauth2SecurityScheme={"flows": {"password": {"tokenUrl": url}}})


def with_keys_at(jku):
    header = json.dumps({"alg": "ES256", "typ": "JOSE", "kid": "k", "jku": jku}).encode()
    protected, signature = (base64.urlsafe_b64encode(each).decode().rstrip("=") for each in (header, b"x" * 64))
    return served(signatures=[{"protected": protected, "signature": signature}])


def extended_card(caching):
    body = card(capabilities={"extendedAgentCard": True}, **NEEDS_A_TOKEN)
    headers = {"headers": bearer("token-123456"), "reply_headers": JSON | {"Cache-Control": caching}}
    return [fetch_card(body), call("GetExtendedAgentCard", {}, body, **headers)]


def activating(asked, activated):
    headers = {"A2A-Version": "1.0", "A2A-Extensions": asked}
    return send(DONE, headers=headers, reply_headers=JSON | {"A2A-Extensions": activated})


CASES = {
    "card/bad-oauth-url": ([with_flow("/token")], 'tokenUrl "/token"', [with_flow("https://id.example/token")]),
    "card/unknown-auth-scheme": (
        [with_scheme(httpAuthSecurityScheme={"scheme": "ApiKey"})],
        '"ApiKey"',
        [with_scheme(httpAuthSecurityScheme={"scheme": "bearer"})],
    ),
    "security/secret-in-card": (
        [served(description="Call me with sk-" + "A1b2" * 10)],
        "what looks like an API key",
        [extension(description="Takes a key that begins with sk-.", params={"token": "header-12345"})],
    ),
    "security/plain-key-url": (
        [with_keys_at("http://keys.example/jwks")],
        "http://keys.example/jwks",
        [with_keys_at("https://keys.example/jwks")],
    ),
    "security/no-hsts": (
        [at(FAR, served())],
        FAR,
        [at(FAR, fetch_card(card(), reply_headers=JSON | {"Strict-Transport-Security": "max-age=600"}))],
    ),
    "security/public-extended-card": (
        extended_card("max-age=60, Public"),
        "max-age=60, Public",
        extended_card("private, max-age=60"),
    ),
    "extension/unversioned": (
        [can(extensions=[{"uri": "https://ext1.example/a2a/receipts"}])],
        "a2a/receipts",
        [extension()],
    ),
    "extension/version-fallback": (
        [activating(NEXT_VERSION, EXTENSION)],
        f'activated "{EXTENSION}"',
        [activating(f"{NEXT_VERSION}, {EXTENSION}", EXTENSION)],
    ),
    "extension/repeated-header": (
        [send(DONE, headers={"A2A-Version": "1.0", "A2A-Extensions": EXTENSION, "a2a-extensions": "urn:x:1"})],
        "2 A2A-Extensions",
        [activating(f"{EXTENSION},urn:x:1", EXTENSION)],
    ),
}
