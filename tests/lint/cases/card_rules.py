"""Cases for the `card` rules."""

from dataclasses import replace

from lint.cases.steps import (
    DONE,
    FAR,
    FAR_IN_CLEAR,
    LEGACY,
    NEEDS_A_TOKEN,
    SKILL,
    call,
    can,
    hooked,
    interface,
    old_card,
    rest,
    served,
)

from support.linting import at
from support.traffic import (
    JSON,
    card,
    error,
    fetch_card,
    lifecycle,
    poll,
    send,
    stream,
    subscribe,
)


def looked_at(**changes):
    return fetch_card(card(**changes), headers={"User-Agent": "curl/8.5.0"})


CASES = {
    "card/required": ([served(version=None)], "card.version is missing", [served()]),
    "card/empty-list": ([served(skills=[])], "card.skills is empty", [old_card(skills=[])]),
    "card/no-transport": (
        [old_card(preferredTransport=None)],
        '"0.3.0"',
        [old_card(preferredTransport=None, protocolVersion="0.2.5")],
    ),
    "card/mixed-layout": ([old_card(**interface())], "both", [old_card()]),
    "card/internal-scheme": (
        [served(securitySchemes={"b": {"scheme": {"$case": "mtlsSecurityScheme", "value": {}}}})],
        "$case",
        [served(**NEEDS_A_TOKEN)],
    ),
    "card/bad-url": ([served(url="/a2a")], '"/a2a"', [looked_at(**interface("GRPC", url="localhost:50051"))]),
    "card/bind-address": ([served(url="http://[::]:8000/")], "[::]:8000", [served(url="http://[::1]:8000/")]),
    "card/loopback-url": ([at(FAR, served(url="http://localhost:8000/"))], FAR, [served(url="http://localhost:8000/")]),
    "card/plain-http": ([at(FAR, served(url=FAR_IN_CLEAR))], FAR_IN_CLEAR, [at(FAR, served())]),
    "card/unknown-binding": (
        [served(**interface("REST"))],
        '"REST"',
        [looked_at(**interface("https://b.example/ws/v1"))],
    ),
    "card/duplicate-id": ([served(skills=[SKILL, SKILL])], '"sell"', [served(skills=[SKILL, SKILL | {"id": "buy"}])]),
    "card/repeated-value": ([served(defaultInputModes=["a/b", "a/b"])], '"a/b" 2 times', [served()]),
    "card/undefined-scheme": ([served(**NEEDS_A_TOKEN | {"securitySchemes": None})], '"b"', [served(**NEEDS_A_TOKEN)]),
    "card/missing": ([fetch_card(b"no", status=404)], "HTTP 404", [fetch_card(b"no", status=503), served()]),
    "card/legacy-path": (
        [fetch_card(b"no", status=404), fetch_card(card(), LEGACY)],
        "only at",
        [served(), fetch_card(card(), LEGACY)],
    ),
    "card/no-caching": (
        [served()],
        "Cache-Control or ETag",
        [fetch_card(card(), reply_headers=JSON | {"Cache-Control": "max-age=9", "ETag": '"1"'})],
    ),
    "card/redirected-endpoint": (
        [send(b"", status=307, reply_headers={"Location": "/a2a/"})],
        '"/a2a/"',
        [fetch_card(b"", status=301, reply_headers={"Location": "/c"})],
    ),
    "card/undeclared-binding": ([served(), rest(DONE)], "speaks rest", [served(**interface("HTTP+JSON")), rest(DONE)]),
    "card/tenant": (
        [served(**interface(tenant="acme")), poll(DONE)],
        '"acme"',
        [served(**interface(tenant="acme")), call("GetTask", {"id": "t1", "tenant": "acme"}, DONE)],
    ),
    "card/capability-unmet": (
        [served(), replace(stream([]), chunks=[error(-32004)], reply_headers=JSON)],
        "declares streaming",
        [served(), replace(subscribe([]), chunks=[error(-32004)], reply_headers=JSON)],
    ),
    "card/capability-undeclared": (
        [can(), stream(lifecycle("a"))],
        "does not declare streaming",
        [served(), stream(lifecycle("a"))],
    ),
    "card/capability-ignored": ([served(), hooked()], "pushNotifications", [can(pushNotifications=True), hooked()]),
    "card/no-common-binding": (
        [served(**interface("GRPC"))],
        'only ["GRPC"]',
        [served(**interface("HTTP+JSON")), rest(DONE)],
    ),
}
