"""Cases for the `extension` rules."""

from lint.cases.steps import DONE, EXTENSION, can, extension, served

from support.traffic import (
    error,
    message,
    result,
    send,
)

CASES = {
    "extension/bad-uri": (
        [can(extensions=[{"uri": "receipts"}])],
        '"receipts"',
        [can(extensions=[{"uri": "urn:acme:receipts"}])],
    ),
    "extension/never-emitted": (
        [extension(), send(DONE)],
        EXTENSION,
        [extension(), send(DONE | {"metadata": {f"{EXTENSION}/total": 3}})],
    ),
    "extension/undeclared": (
        [
            served(),
            emitting := send(result({"message": message("a", "AGENT", contextId="c1", extensions=[EXTENSION])})),
        ],
        EXTENSION,
        [extension(), emitting],
    ),
    "extension/not-activated": ([extension(required=True), send(error(-32008))], EXTENSION, [extension(), send(DONE)]),
    "extension/not-enforced": (
        [extension(required=True), send(DONE)],
        EXTENSION,
        [extension(required=True), send(DONE, headers={"A2A-Version": "1.0", "A2A-Extensions": f"urn:a, {EXTENSION}"})],
    ),
}
