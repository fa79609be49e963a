"""Cases for the `security` rules."""

from dataclasses import replace

from lint.cases.steps import DONE, FAR, FAR_IN_CLEAR, NEEDS_A_TOKEN, OLD_CARD, WITH_A_TOKEN, call, can, served, signed

from support.linting import at
from support.traffic import (
    bearer,
    card,
    fetch_card,
    message,
    poll,
    send,
)

CASES = {
    "security/no-provider": ([served()], "no provider", [served(provider={"organization": "Acme", "url": FAR})]),
    "security/unsigned": ([served()], "no signature", [signed("ES256", 64)]),
    "security/signature-malformed": ([signed("ES256", 71)], "71 bytes, and ES256 makes 64", [signed("RS256", 256)]),
    "security/signature-unchecked": ([signed("ES256", 64)], "no key", [served()]),
    "security/card-changed": (
        [served(), served(version="2")],
        '$.version was "1.0.0"',
        [served(), fetch_card(OLD_CARD, headers={})],
    ),
    "security/clear-text": (
        [at(FAR_IN_CLEAR, send(DONE, headers=bearer("token-123456")))],
        "Authorization",
        [send(DONE, headers=bearer("token-123456"))],
    ),
    "security/shared-credential": (
        [WITH_A_TOKEN, at(FAR, WITH_A_TOKEN, "other")],
        '"peer"',
        [WITH_A_TOKEN, at(FAR, send(DONE, headers=bearer("token-654321")), "other")],
    ),
    "security/secret-in-message": (
        [send(DONE, "use token-123456", headers=bearer("token-123456"))],
        "redacted",
        [send(DONE, "a task-oriented sk-etch", headers=bearer("token-123456"))],
    ),
    "security/served-without-auth": (
        [served(**NEEDS_A_TOKEN), send(DONE)],
        '["b"]',
        [served(**NEEDS_A_TOKEN), WITH_A_TOKEN],
    ),
    "security/open-extended-card": (
        [can(extendedAgentCard=True), extended := call("GetExtendedAgentCard", {}, card())],
        "no credentials",
        [can(extendedAgentCard=True), replace(extended, headers=bearer("token-123456"))],
    ),
    "security/other-credentials": (
        [WITH_A_TOKEN, replace(poll(DONE), headers=bearer("token-654321"))],
        "other credentials",
        [WITH_A_TOKEN, replace(poll(DONE), headers=bearer("token-123456"))],
    ),
    "security/no-challenge": (
        [send(b"", status=401)],
        "401",
        [send(b"", status=401, reply_headers={"WWW-Authenticate": "Bearer"})],
    ),
    "security/claimed-principal": (
        [send(DONE, message("hi", metadata={"adk_user_id": "u"}))],
        "adk_user_id",
        [send(DONE, message("hi", metadata={"browser": "u"}))],
    ),
    "security/signature-no-typ": ([signed("ES256", 64, None)], "no typ", [signed("ES256", 64)]),
    "security/signature-typ": ([signed("ES256", 64, "JWT")], '"JWT"', [signed("ES256", 64)]),
}
